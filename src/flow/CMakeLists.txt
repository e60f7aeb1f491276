find_package(PNG REQUIRED)

tercel_library(flow
  SOURCES colours.cpp dataset.cpp estimator.cpp field.cpp recipe.cpp score.cpp stages.cpp
  PUBLIC tercel_eval tercel_media
  PRIVATE PNG::PNG)
