tercel_test(perception
  SOURCES loop_test.cpp tiles_test.cpp tracker_test.cpp ../support/allocations.cpp
  LIBRARIES tercel::perception)
