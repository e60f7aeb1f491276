find_package(nlohmann_json REQUIRED)

tercel_library(data SOURCES tub.cpp tub_writer.cpp PUBLIC tercel_base PRIVATE nlohmann_json::nlohmann_json)
