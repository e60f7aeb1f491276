tercel_library(graph SOURCES graph.cpp operator.cpp rewrite.cpp strided.cpp PUBLIC tercel_base)
