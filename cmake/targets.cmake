# What every Tercel target has in common.

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
# The presets join sources, which spares the compiler and clang-tidy most of their work on the standard library.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 12)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

find_program(CCACHE ccache)
if(CCACHE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CCACHE})
endif()

add_library(tercel_options INTERFACE)
target_include_directories(tercel_options INTERFACE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
# Designated initialisers leave fields at their defaults on purpose, and GCC sees bad subscripts in std::vector::insert.
set(warnings -Wall -Wextra -Wshadow -Wno-missing-field-initializers -Wno-array-bounds)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # It takes joined sources for headers.
  list(APPEND warnings $<$<BOOL:$<TARGET_PROPERTY:UNITY_BUILD>>:-Wno-subobject-linkage>)
endif()
if(TERCEL_WARNINGS_AS_ERRORS)
  list(APPEND warnings -Werror)
endif()
target_compile_options(tercel_options INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:${warnings}>")

# tercel_library(NAME SOURCES a.cpp... [PUBLIC library...] [PRIVATE library...]) defines tercel_NAME.
function(tercel_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(tercel_${name} STATIC ${ARG_SOURCES})
  target_link_libraries(tercel_${name} PUBLIC tercel_options ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
endfunction()
