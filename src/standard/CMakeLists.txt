tercel_library(
  standard
  SOURCES as_model.cpp attention.cpp call.cpp convolution.cpp data_dependent.cpp indexing.cpp linear.cpp math.cpp normalisation.cpp
          quantisation.cpp random.cpp recurrent.cpp reduction.cpp regions.cpp registry.cpp resampling.cpp scope.cpp shapes.cpp signal.cpp specialise.cpp
  PUBLIC tercel_model tercel_ops)
