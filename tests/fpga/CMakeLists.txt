tercel_test(fpga SOURCES driver_test.cpp layers_test.cpp linux_board_test.cpp ../support/allocations.cpp
            LIBRARIES tercel_fpga tercel_test_support)
