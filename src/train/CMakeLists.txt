add_library(tercel_train INTERFACE)
