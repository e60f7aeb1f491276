add_library(tercel_data INTERFACE)
