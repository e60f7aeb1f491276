tercel_library(api SOURCES build.cpp widened.cpp PUBLIC tercel_tasks PRIVATE tercel_formats tercel_quantise)

# The library as its users link it.
add_library(tercel::tercel ALIAS tercel_api)
