# Without Verilator there is no fpga-sim. A board's own build does not need it: CMAKE_DISABLE_FIND_PACKAGE_verilator.
find_package(verilator 5 QUIET)
if(verilator_FOUND)
  set(runtime verilated.cpp verilated_dpi.cpp verilated_threads.cpp)
  list(TRANSFORM runtime PREPEND ${VERILATOR_ROOT}/include/)
  add_library(tercel_verilated STATIC ${runtime})
  target_include_directories(tercel_verilated PRIVATE ${VERILATOR_ROOT}/include/vltstd)
  target_compile_options(tercel_verilated PRIVATE -O1)
endif()

# Makes a verilated library share Verilator's runtime with the others, and parse its headers once.
function(tercel_share_verilated target)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources EXCLUDE REGEX "/verilated[a-z_]*\\.cpp$")
  set_target_properties(${target} PROPERTIES SOURCES "${sources}" UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(${target} PUBLIC tercel_verilated)
endfunction()

# tercel_verilate(NAME) compiles the design rtl/designs/NAME.f into the library tercel_NAME_rtl, which defines
# `std::unique_ptr<tercel::fpga::Rtl> tercel::fpga::make_NAME_rtl()`.
function(tercel_verilate name)
  set(target tercel_${name}_rtl)
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/shell/verilated.cpp.in ${name}_rtl.cpp @ONLY)
  add_library(${target} STATIC ${CMAKE_CURRENT_BINARY_DIR}/${name}_rtl.cpp)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  if(verilator_FOUND)
    verilate(${target} PREFIX V${name} TOP_MODULE shell SOURCES ${PROJECT_SOURCE_DIR}/rtl/verilator.vlt
      VERILATOR_ARGS -F ${PROJECT_SOURCE_DIR}/rtl/designs/${name}.f -O3 --x-assign fast --no-timing)
    tercel_share_verilated(${target})
  endif()
endfunction()

# The shell, and a folder for each core.
file(GLOB lists CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
foreach(list ${lists})
  get_filename_component(folder ${list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
