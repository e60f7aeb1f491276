tercel_library(emulate SOURCES emulate.cpp emulation.cpp PUBLIC tercel_model tercel_runtime)
