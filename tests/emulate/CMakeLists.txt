find_library(MPFR_LIBRARY mpfr REQUIRED)
tercel_test(emulate SOURCES emulate_test.cpp rounding_test.cpp LIBRARIES tercel_test_support ${MPFR_LIBRARY})
