tercel_library(model SOURCES model.cpp settings.cpp PUBLIC tercel_base)
