add_library(tercel_sim INTERFACE)
