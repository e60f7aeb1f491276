find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)

tercel_library(eval
  SOURCES bit_budget.cpp changes.cpp classification.cpp coco_files.cpp coco_metrics.cpp dataset.cpp detection_score.cpp evaluate.cpp
          node_errors.cpp pilot_score.cpp precision_curve.cpp yolo_files.cpp
  PUBLIC tercel_report tercel_tasks
  PRIVATE tercel_data tercel_media nlohmann_json::nlohmann_json ZLIB::ZLIB)
