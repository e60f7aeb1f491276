find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
find_path(ASIO_INCLUDE_DIR asio.hpp REQUIRED)

tercel_library(sim
  SOURCES bit_sweep.cpp camera.cpp car.cpp donkey_client.cpp donkey_protocol.cpp drive.cpp drive_report.cpp journey.cpp
          recording.cpp shifting_pilot.cpp track.cpp
  PUBLIC tercel_media tercel_report tercel_tasks
  PRIVATE tercel_cpu_compute nlohmann_json::nlohmann_json Threads::Threads)
target_include_directories(tercel_sim SYSTEM PRIVATE ${ASIO_INCLUDE_DIR})
