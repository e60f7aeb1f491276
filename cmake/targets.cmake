# What every Tercel target has in common.

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

find_program(CCACHE ccache)
if(CCACHE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${CCACHE})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CCACHE})
endif()

add_library(tercel_options INTERFACE)
target_include_directories(tercel_options INTERFACE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
# Designated initialisers leave fields at their defaults on purpose, and GCC sees bad subscripts in std::vector::insert.
set(warnings -Wall -Wextra -Wshadow -Wno-missing-field-initializers -Wno-array-bounds)
if(TERCEL_WARNINGS_AS_ERRORS)
  list(APPEND warnings -Werror)
endif()
target_compile_options(tercel_options INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:${warnings}>")

# Parsing the standard library is a quarter of the build, so it is done once for each set of flags.
set(common_headers <algorithm> <array> <chrono> <cmath> <filesystem> <functional> <map> <memory> <numeric> <optional>
                   <ranges> <set> <span> <string> <unordered_map> <variant> <vector> <fmt/core.h>)
list(TRANSFORM common_headers REPLACE "<(.*)>" "$<$<COMPILE_LANGUAGE:CXX>:<\\1$<ANGLE-R>>")
find_package(fmt REQUIRED)
set(empty_source ${PROJECT_BINARY_DIR}/empty.cpp)
file(CONFIGURE OUTPUT ${empty_source} CONTENT "")
add_library(tercel_headers OBJECT ${empty_source})
target_link_libraries(tercel_headers PRIVATE tercel_options fmt::fmt)
target_precompile_headers(tercel_headers PRIVATE ${common_headers})

# tercel_library(NAME SOURCES a.cpp... [PUBLIC library...] [PRIVATE library...]) defines tercel_NAME.
function(tercel_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(tercel_${name} STATIC ${ARG_SOURCES})
  target_link_libraries(tercel_${name} PUBLIC tercel_options ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
  if(NOT name STREQUAL cpu_kernels)
    target_precompile_headers(tercel_${name} REUSE_FROM tercel_headers)
  endif()
endfunction()
