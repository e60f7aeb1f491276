find_package(nlohmann_json REQUIRED)

tercel_library(tasks
  SOURCES ancestry.cpp classifier.cpp darknet_heads.cpp detector.cpp detector_recipe.cpp detector_tiles.cpp
          end_to_end_heads.cpp family.cpp image_input.cpp labels.cpp masks.cpp oriented.cpp pilot.cpp preprocessor.cpp
          yolo_heads.cpp
  PUBLIC tercel_engine
  PRIVATE tercel_formats nlohmann_json::nlohmann_json)
