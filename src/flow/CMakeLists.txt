add_library(tercel_flow INTERFACE)
