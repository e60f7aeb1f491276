tercel_library(train
  SOURCES checkpoint.cpp classes.cpp devices.cpp differentiate.cpp driving.cpp fpga_learner.cpp frames.cpp
          gradient_rules.cpp graph_learner.cpp labelled_images.cpp loader.cpp network.cpp networks.cpp recipe.cpp
          slopes.cpp trainer.cpp validator.cpp
          flow/augment.cpp flow/networks.cpp flow/scenes.cpp flow/task.cpp flow/textures.cpp
  PUBLIC tercel_flow
  PRIVATE tercel_cpu_compute tercel_data tercel_formats tercel_fpga tercel_fpga_training tercel_media)
set_source_files_properties(frames.cpp PROPERTIES COMPILE_OPTIONS -O3)
