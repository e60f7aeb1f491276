find_package(nlohmann_json REQUIRED)

tercel_library(report SOURCES html.cpp json.cpp text.cpp PUBLIC tercel_base PRIVATE nlohmann_json::nlohmann_json)
