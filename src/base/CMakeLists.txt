find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_path(FP16_INCLUDE_DIR fp16.h REQUIRED)

tercel_library(base SOURCES files.cpp log.cpp numbers.cpp relative_error.cpp tensor.cpp text.cpp PUBLIC fmt::fmt PRIVATE spdlog::spdlog)
target_include_directories(tercel_base SYSTEM PRIVATE ${FP16_INCLUDE_DIR})
