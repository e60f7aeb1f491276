tercel_library(runtime
  SOURCES as_conv.cpp as_copy.cpp epilogue.cpp integers.cpp lowering.cpp memory_planner.cpp partition.cpp schedule.cpp
  PUBLIC tercel_ops
  PRIVATE tercel_passes)

# What training adds.
target_sources(tercel_runtime PRIVATE stepper.cpp variable_weights.cpp)
