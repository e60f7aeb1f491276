find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_executable(tercel_cli
  bench.cpp
  build.cpp
  classify.cpp
  compare.cpp
  config.cpp
  convert.cpp
  convert_heads.cpp
  detect.cpp
  drawings.cpp
  each_frame.cpp
  eval.cpp
  inspect.cpp
  main.cpp
  model_options.cpp
  output.cpp
  report_files.cpp
  run.cpp
  scoring.cpp
  sweep.cpp
  workload.cpp)
set_target_properties(tercel_cli PROPERTIES OUTPUT_NAME tercel)
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS TERCEL_VERSION="${PROJECT_VERSION}")
# Nothing here is hot, and optimising takes most of the compiler's time.
target_compile_options(tercel_cli PRIVATE -O1)
target_link_libraries(tercel_cli
  PRIVATE tercel_eval tercel_formats tercel_media tercel_report tercel::tercel CLI11::CLI11 nlohmann_json::nlohmann_json)
