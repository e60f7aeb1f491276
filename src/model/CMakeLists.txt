tercel_library(model SOURCES model.cpp PUBLIC tercel_base)
