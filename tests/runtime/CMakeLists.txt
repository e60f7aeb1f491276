tercel_test(runtime SOURCES schedule_test.cpp LIBRARIES tercel_test_support)
