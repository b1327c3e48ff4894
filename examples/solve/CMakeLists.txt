cmake_minimum_required(VERSION 3.22)
project(solve C)

# Only where BlasProbe.cmake is on the module path. Otherwise gen-cmake's folder must be.
include(BlasProbe OPTIONAL RESULT_VARIABLE portable_module)
if(portable_module)
  blasprobe_setup(--require lapack)
endif()

find_package(LAPACK REQUIRED)
add_executable(solve solve.c)
target_link_libraries(solve PRIVATE LAPACK::LAPACK)
install(TARGETS solve)
