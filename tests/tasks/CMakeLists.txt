tercel_test(tasks
  SOURCES detector_test.cpp ../support/allocations.cpp ../backends/suite.cpp
  LIBRARIES tercel_formats tercel_tasks tercel_test_support)

if(TARGET tercel_opencv_libraries)
  tercel_test(opencv SOURCES opencv_test.cpp LIBRARIES tercel_opencv_libraries)
endif()
