# Defines tercel_cuda where a CUDA toolkit is found.
find_package(CUDAToolkit 12.5 QUIET)
if(NOT CUDAToolkit_FOUND)
  message(STATUS "No CUDA toolkit of version 12.5 or later: building without the cuda device")
  return()
endif()
if(NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
# nvcc refuses a GCC that is newer than itself, so the host side of the kernels takes an older one. Every
# toolkit that will do accepts the first three.
find_program(older_gcc NAMES g++-12 g++-13 g++-11 g++-14 g++-15)
if(older_gcc AND NOT CMAKE_CUDA_HOST_COMPILER)
  set(CMAKE_CUDA_HOST_COMPILER ${older_gcc})
endif()
enable_language(CUDA)

# The driver compiles the PTX ("virtual") for cards that have no machine code here.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  set(architectures 87)
else()
  set(architectures 75-virtual 80 90a-real)
endif()
set(TERCEL_CUDA_ARCHITECTURES "${architectures}" CACHE STRING "The GPUs to compile for, as in CUDA_ARCHITECTURES")

tercel_library(cuda
  SOURCES
    bind_arrays.cpp bind_conv.cpp bind_custom.cpp bind_images.cpp bindings.cpp cuda_backend.cpp driver.cpp executor.cpp
    forward_stores.cpp frame_uploader.cpp lowering.cpp plan.cpp tuner.cpp workspace.cpp
    kernels/conv.cpp kernels/conv_direct.cu kernels/conv_mma.cu kernels/conv_pack.cu kernels/conv_stem.cu
    kernels/conv_wgmma.cu kernels/conv_wgmma_tiling.cpp kernels/correlation.cu kernels/detection.cu
    kernels/elementwise.cu kernels/images.cu kernels/matmul.cu kernels/probe.cu kernels/rows.cu
    bind_rounded.cpp kernels/rounded.cu
  PUBLIC tercel_runtime
  PRIVATE CUDA::cudart_static)
target_sources(tercel_cuda PRIVATE
  training/bind_flow.cpp training/bindings.cpp training/dense.cu training/elements.cu training/flow.cu
  training/stepper.cpp training/weight_gradient.cu)
get_target_property(kernels tercel_cuda SOURCES)
list(FILTER kernels INCLUDE REGEX "\\.cu$")
set_source_files_properties(${kernels} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_target_properties(tercel_cuda PROPERTIES
  CUDA_STANDARD 20 CUDA_ARCHITECTURES "${TERCEL_CUDA_ARCHITECTURES}" CUDA_RUNTIME_LIBRARY None)
target_compile_options(tercel_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;-Xfatbin=-compress-all>")
