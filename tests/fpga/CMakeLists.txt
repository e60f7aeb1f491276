tercel_test(fpga SOURCES driver_test.cpp layers_test.cpp linux_board_test.cpp ../support/allocations.cpp
            LIBRARIES tercel_fpga tercel_test_support)

tercel_test(fpga_training SOURCES training_test.cpp LIBRARIES tercel_fpga_training)

find_package(verilator 5 QUIET)
if(verilator_FOUND)
  add_library(float_units STATIC)
  verilate(float_units SOURCES float_units.sv INCLUDE_DIRS ${PROJECT_SOURCE_DIR}/rtl/training VERILATOR_ARGS --no-timing)
  tercel_share_verilated(float_units)
  set_target_properties(float_units PROPERTIES SYSTEM ON)
  target_sources(fpga_training_test PRIVATE float_units_test.cpp)
  target_link_libraries(fpga_training_test PRIVATE float_units)
endif()
