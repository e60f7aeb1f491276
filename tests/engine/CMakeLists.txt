tercel_test(engine SOURCES engine_test.cpp LIBRARIES tercel_test_support)
