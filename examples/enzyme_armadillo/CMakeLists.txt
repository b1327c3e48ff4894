cmake_minimum_required(VERSION 3.22)
project(losses C CXX)

set(ENZYME_PLUGIN "" CACHE FILEPATH "Enzyme's LLVMEnzyme-N.so")
find_package(BlasProbeAD REQUIRED)
find_package(Armadillo REQUIRED)

add_executable(losses losses.cpp)
target_link_libraries(losses PRIVATE ${ARMADILLO_LIBRARIES})
blasprobe_target_enzyme(losses PLUGIN "${ENZYME_PLUGIN}")
