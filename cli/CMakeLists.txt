find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tercel_cli ${sources})
set_target_properties(tercel_cli PROPERTIES OUTPUT_NAME tercel)
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS TERCEL_VERSION="${PROJECT_VERSION}")
# Nothing here is hot, and optimising takes most of the compiler's time.
target_compile_options(tercel_cli PRIVATE -O1)
target_link_libraries(tercel_cli
  PRIVATE tercel_data tercel_eval tercel_flow tercel_formats tercel_media tercel_perception tercel_report tercel_sim tercel_train
          tercel::tercel CLI11::CLI11 nlohmann_json::nlohmann_json)
