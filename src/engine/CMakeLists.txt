tercel_library(
  engine
  SOURCES control_flow.cpp devices.cpp engine.cpp program.cpp runner.cpp
  PUBLIC tercel_passes tercel_runtime tercel_standard
  PRIVATE tercel_formats tercel_reference)
foreach(device cpu cuda)
  if(TARGET tercel_${device})
    string(TOUPPER ${device} upper)
    target_link_libraries(tercel_engine PRIVATE tercel_${device})
    set_property(SOURCE devices.cpp APPEND PROPERTY COMPILE_DEFINITIONS TERCEL_HAS_${upper})
  endif()
endforeach()
