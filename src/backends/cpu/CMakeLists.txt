# Debian's CMake package for cpuinfo names files that do not exist.
find_library(CPUINFO_LIBRARY cpuinfo REQUIRED)
find_package(Threads REQUIRED)

add_subdirectory(kernels)

# What runs without a graph, and so cross-compiles with few dependencies.
tercel_library(cpu_compute
  SOURCES machine.cpp memory.cpp thread_pool.cpp
          conv/bands.cpp conv/convolution.cpp conv/cost_model.cpp conv/depthwise.cpp conv/direct.cpp conv/panels.cpp
          conv/winograd.cpp
  PUBLIC tercel_base tercel_cpu_kernels Threads::Threads
  PRIVATE ${CPUINFO_LIBRARY})
# Packing the weights is most of the time that loading takes.
set_source_files_properties(conv/panels.cpp conv/winograd.cpp PROPERTIES COMPILE_OPTIONS -O3)

tercel_library(cpu
  SOURCES cpu_backend.cpp peaks.cpp
          layers/boxes.cpp layers/cast.cpp layers/conv.cpp layers/elementwise.cpp layers/flow.cpp layers/image.cpp layers/matmul.cpp
          layers/plain.cpp layers/quantise.cpp layers/reduce.cpp layers/resample.cpp layers/rounded.cpp
          strips/chain_layer.cpp strips/chains.cpp
          training/conv.cpp training/conv_transpose.cpp training/elements.cpp training/lowering.cpp training/patches.cpp
          training/stepper.cpp training/tiled_conv.cpp training/tiled_weight_gradient.cpp training/tiles.cpp
          training/weight_gradient.cpp
  PUBLIC tercel_runtime
  PRIVATE tercel_cpu_compute)
set_source_files_properties(training/elements.cpp PROPERTIES COMPILE_OPTIONS -O3)
