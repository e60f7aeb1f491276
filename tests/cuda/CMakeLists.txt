if(TARGET tercel_cuda)
  find_package(CUDAToolkit REQUIRED)
  tercel_test(cuda SOURCES backend_test.cpp conv_test.cpp LIBRARIES tercel_cuda tercel_test_support CUDA::cudart_static)
endif()
