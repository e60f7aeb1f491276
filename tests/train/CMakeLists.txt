tercel_test(train SOURCES flow_test.cpp gradient_test.cpp stepper_test.cpp LIBRARIES tercel_test_support tercel_train)
