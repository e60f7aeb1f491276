tercel_test(cpu SOURCES convolution_test.cpp kernels_test.cpp machine_test.cpp thread_pool_test.cpp
            LIBRARIES tercel_cpu_compute)
