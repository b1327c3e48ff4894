# Chooses a BLAS when the project is configured, so that no machine's paths get committed.
# Copy this file into the project, or include it from `blasprobe --cmake-dir`.
#
#   include(BlasProbe)
#   blasprobe_setup(--require lapack)   # any options of `blasprobe gen-cmake`
#   find_package(LAPACK REQUIRED)
#
# It follows the project's C compiler, sysroot, emulator and CMAKE_PREFIX_PATH, and also
# BLA_VENDOR, BLA_STATIC and BLA_SIZEOF_INTEGER. What those leave open comes from blasprobe.toml or
# pyproject.toml, in the source folder or above it. Whoever builds may set:
#
#   BLASPROBE_ARGS        more options, as a list, which follow the project's
#   BLASPROBE_EXECUTABLE  the blasprobe to run

include_guard(GLOBAL)

function(_blasprobe_shell_words output)
  set(words "")
  foreach(word IN LISTS ARGN)
    if(CMAKE_HOST_WIN32)
      string(APPEND words " \"${word}\"")
    else()
      string(REPLACE "'" "'\\''" word "${word}")
      string(APPEND words " '${word}'")
    endif()
  endforeach()
  set(${output} "${words}" PARENT_SCOPE)
endfunction()

function(_blasprobe_generate folder)
  find_program(BLASPROBE_EXECUTABLE blasprobe NO_CMAKE_FIND_ROOT_PATH)
  if(NOT BLASPROBE_EXECUTABLE)
    message(FATAL_ERROR "blasprobe was not found on PATH. Install it, or set BLASPROBE_EXECUTABLE.")
  endif()

  separate_arguments(compiler UNIX_COMMAND "${CMAKE_C_COMPILER_ARG1}")
  list(PREPEND compiler "${CMAKE_C_COMPILER}")
  if(CMAKE_C_COMPILER_TARGET AND CMAKE_C_COMPILE_OPTIONS_TARGET)
    list(APPEND compiler "${CMAKE_C_COMPILE_OPTIONS_TARGET}${CMAKE_C_COMPILER_TARGET}")
  endif()
  if(APPLE AND IS_DIRECTORY "${CMAKE_OSX_SYSROOT}")
    list(APPEND compiler -isysroot "${CMAKE_OSX_SYSROOT}")
  endif()
  if(APPLE AND CMAKE_OSX_ARCHITECTURES MATCHES ";")
    message(FATAL_ERROR "blasprobe proves one architecture at a time. Build for each of "
      "${CMAKE_OSX_ARCHITECTURES} in a folder of its own, and join the results with lipo.")
  elseif(APPLE AND CMAKE_OSX_ARCHITECTURES)
    list(APPEND compiler -arch "${CMAKE_OSX_ARCHITECTURES}")
  endif()
  _blasprobe_shell_words(compiler ${compiler})
  set(options --cc "${compiler}")
  if(CMAKE_SYSROOT)
    list(APPEND options --sysroot "${CMAKE_SYSROOT}")
  endif()
  if(CMAKE_CROSSCOMPILING AND CMAKE_CROSSCOMPILING_EMULATOR)
    _blasprobe_shell_words(emulator ${CMAKE_CROSSCOMPILING_EMULATOR})
    list(APPEND options --emulator "${emulator}")
  endif()

  if(NOT BLA_VENDOR)
    set(BLA_VENDOR "$ENV{BLA_VENDOR}")
  endif()
  if("${BLA_SIZEOF_INTEGER}" EQUAL 8)
    list(APPEND options --interface ilp64)
  elseif("${BLA_SIZEOF_INTEGER}" EQUAL 4)
    list(APPEND options --interface lp64)
  endif()
  # The integers to use if neither an option nor the project's file names them.
  if(BLA_SIZEOF_INTEGER OR BLA_VENDOR MATCHES "ilp")
    list(APPEND options --setup any)
  else()
    list(APPEND options --setup lp64)
  endif()
  if(BLA_STATIC)
    list(APPEND options --static)
  endif()
  if(BLA_VENDOR AND NOT BLA_VENDOR MATCHES "^(All|Generic)$")
    list(APPEND options --vendor "${BLA_VENDOR}")
  endif()
  set(prefixes "${CMAKE_PREFIX_PATH};$ENV{CMAKE_PREFIX_PATH}")
  if(NOT CMAKE_HOST_WIN32)
    string(REPLACE ";" ":" prefixes "${prefixes}")
  endif()

  execute_process(
    COMMAND "${CMAKE_COMMAND}" -E env "CMAKE_PREFIX_PATH=${prefixes}"
      "${BLASPROBE_EXECUTABLE}" gen-cmake --replace ${options} ${ARGN} ${BLASPROBE_ARGS} -o "${folder}"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    RESULT_VARIABLE status OUTPUT_QUIET ERROR_VARIABLE findings ERROR_STRIP_TRAILING_WHITESPACE)
  # CMake leaves indented lines as they are.
  string(REPLACE "\n" "\n " findings "${findings}")
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "blasprobe could not set up a BLAS (${status}):\n ${findings}")
  elseif(findings)
    message(STATUS "blasprobe:\n ${findings}")
  endif()
endfunction()

macro(blasprobe_setup)
  if(NOT CMAKE_C_COMPILER_LOADED)
    enable_language(C)
  endif()
  _blasprobe_generate("${CMAKE_CURRENT_BINARY_DIR}/blasprobe" ${ARGN})
  include("${CMAKE_CURRENT_BINARY_DIR}/blasprobe/BlasProbeSetup.cmake")
  list(PREPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_BINARY_DIR}/blasprobe")
endmacro()
