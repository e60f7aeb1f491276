tercel_test(backends SOURCES context_test.cpp integer_test.cpp network_test.cpp operator_test.cpp suite.cpp
            ../support/allocations.cpp LIBRARIES tercel_test_support)
