cmake_minimum_required(VERSION 3.22)
project(ground_state C CXX)

set(ENZYME_PLUGIN "" CACHE FILEPATH "Enzyme's LLVMEnzyme-N.so")
find_package(BlasProbeAD REQUIRED)

add_library(model STATIC model.c)
add_executable(ground_state main.cpp)
target_link_libraries(ground_state PRIVATE model m)

blasprobe_target_enzyme(model PLUGIN "${ENZYME_PLUGIN}")
blasprobe_target_enzyme(ground_state PLUGIN "${ENZYME_PLUGIN}")
