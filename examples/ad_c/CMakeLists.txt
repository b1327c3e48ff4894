# blasprobe build --require lapack -o ad
# cmake -S examples/ad_c -B build -DCMAKE_PREFIX_PATH="$PWD/ad" && cmake --build build && build/solve
cmake_minimum_required(VERSION 3.22)
project(solve C)

find_package(BlasProbeAD 0.1 REQUIRED)

add_executable(solve solve.c)
target_link_libraries(solve PRIVATE BlasProbe::AD)
