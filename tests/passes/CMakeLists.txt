tercel_test(passes SOURCES simplify_test.cpp LIBRARIES tercel_test_support)
