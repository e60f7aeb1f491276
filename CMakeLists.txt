cmake_minimum_required(VERSION 3.22)

# -O3 doubles the build time of code that is not hot; the kernels ask for it themselves.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "Flags of a release build")
project(tercel VERSION 0.1.0 LANGUAGES C CXX)

option(TERCEL_CUDA "Build the CUDA back end where a toolkit is found" ON)
option(TERCEL_KERAS "Build the Keras importer, which needs HDF5 and libzip" ON)
option(TERCEL_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TERCEL_WARNINGS_AS_ERRORS "Stop at a compiler warning" OFF)

include(cmake/targets.cmake)

# Each folder depends only on those before it.
add_subdirectory(src/base)
add_subdirectory(src/graph)
add_subdirectory(src/ops)
add_subdirectory(src/model)
add_subdirectory(src/formats)
add_subdirectory(src/standard)
add_subdirectory(src/passes)
add_subdirectory(src/runtime)
add_subdirectory(src/backends/reference)
add_subdirectory(src/backends/cpu)
add_subdirectory(src/engine)
add_subdirectory(src/tasks)
add_subdirectory(src/media)
add_subdirectory(src/report)
add_subdirectory(src/eval)
add_subdirectory(cli)
add_subdirectory(examples)

if(TERCEL_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
