find_package(Eigen3 3.4 REQUIRED NO_MODULE)

tercel_library(quantise
  SOURCES calibration.cpp network.cpp qdq.cpp quantise.cpp ranges.cpp sensitivity.cpp weights.cpp
  PUBLIC tercel_tasks
  PRIVATE tercel_formats tercel_media Eigen3::Eigen)
