find_package(GTest REQUIRED)
include(GoogleTest)

# Tests spend their time in the library, so optimising them only slows the build.
add_library(tercel_test_options INTERFACE)
target_compile_options(tercel_test_options INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
target_link_libraries(tercel_test_options INTERFACE tercel_options fmt::fmt GTest::gmock GTest::gtest_main)

add_executable(tercel_test_headers EXCLUDE_FROM_ALL ${empty_source})
target_link_libraries(tercel_test_headers PRIVATE tercel_test_options)
target_precompile_headers(tercel_test_headers PRIVATE ${common_headers} <gmock/gmock.h>)

# tercel_test(NAME SOURCES a_test.cpp... LIBRARIES library...) defines the program NAME_test.
function(tercel_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name}_test ${ARG_SOURCES})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}_test PRIVATE ${ARG_LIBRARIES} tercel_test_options)
  target_precompile_headers(${name}_test REUSE_FROM tercel_test_headers)
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST)
endfunction()

file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
foreach(suite ${suites})
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
