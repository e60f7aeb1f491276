tercel_library(
  engine
  SOURCES control_flow.cpp devices.cpp engine.cpp program.cpp runner.cpp
  PUBLIC tercel_emulate tercel_passes tercel_runtime tercel_standard
  PRIVATE tercel_cpu tercel_formats tercel_fpga tercel_fpga_training tercel_reference)
if(TARGET tercel_cuda)
  target_link_libraries(tercel_engine PRIVATE tercel_cuda)
  set_property(SOURCE devices.cpp APPEND PROPERTY COMPILE_DEFINITIONS TERCEL_HAS_CUDA)
endif()
