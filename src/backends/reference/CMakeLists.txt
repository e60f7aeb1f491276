tercel_library(reference SOURCES reference_backend.cpp PUBLIC tercel_runtime)
