tercel_library(train
  SOURCES checkpoint.cpp classes.cpp devices.cpp differentiate.cpp driving.cpp frames.cpp gradient_rules.cpp graph_learner.cpp
          labelled_images.cpp loader.cpp network.cpp networks.cpp recipe.cpp slopes.cpp trainer.cpp validator.cpp
  PUBLIC tercel_eval
  PRIVATE tercel_data tercel_formats tercel_media)
set_source_files_properties(frames.cpp PROPERTIES COMPILE_OPTIONS -O3)
