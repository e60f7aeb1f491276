tercel_test(driving
  SOURCES pilot_test.cpp simulator_test.cpp tub_test.cpp ../support/allocations.cpp
  LIBRARIES tercel_data tercel_formats tercel_sim)
