tercel_library(passes SOURCES activations.cpp clean_up.cpp flow.cpp fold_into_conv.cpp simplify.cpp sink_transposes.cpp stems.cpp
               PUBLIC tercel_ops)
