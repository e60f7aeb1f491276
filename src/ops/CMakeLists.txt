tercel_library(
  ops
  SOURCES conv.cpp cost_volume.cpp custom.cpp detect_boxes.cpp elementwise.cpp expr.cpp image_to_tensor.cpp indexing.cpp matmul.cpp
          movement.cpp pool.cpp quantise.cpp reduce.cpp resize.cpp rounded_matmul.cpp sample.cpp support.cpp views.cpp window.cpp
  PUBLIC tercel_graph)

# What training adds.
target_sources(tercel_ops PRIVATE flow_gradients.cpp gradients.cpp render_pair.cpp training.cpp)
