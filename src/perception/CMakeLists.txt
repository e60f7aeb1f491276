find_package(Eigen3 REQUIRED NO_MODULE)
find_package(Threads REQUIRED)
find_package(yaml-cpp REQUIRED)
find_path(ASIO_INCLUDE_DIR asio.hpp REQUIRED)

tercel_library(perception
  SOURCES assignment.cpp calibration.cpp calibration_files.cpp camera.cpp detection_file.cpp feed.cpp
          lens.cpp line_file.cpp load.cpp loop.cpp messages.cpp outlet.cpp perception.cpp publisher.cpp
          range_finder.cpp stereo.cpp tracker.cpp udp.cpp
  PUBLIC tercel_api
  PRIVATE tercel_media tercel_report Eigen3::Eigen Threads::Threads yaml-cpp ${CMAKE_DL_LIBS})
target_include_directories(tercel_perception SYSTEM PRIVATE ${ASIO_INCLUDE_DIR})
# Its functions have to be inlined into the one that is cloned for AVX2.
set_source_files_properties(stereo.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-semantic-interposition")

add_library(tercel::perception ALIAS tercel_perception)
