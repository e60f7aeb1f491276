find_package(nlohmann_json REQUIRED)

add_executable(assemble_detr demo/assemble_detr.cpp demo/safetensors.cpp)
target_compile_options(assemble_detr PRIVATE -O0)
target_link_libraries(assemble_detr PRIVATE tercel_formats nlohmann_json::nlohmann_json)

if(TARGET tercel_opencv_libraries)
  add_executable(detect_frames detect_frames.cpp)
  target_link_libraries(detect_frames PRIVATE tercel::tercel tercel_opencv_libraries)
endif()

add_executable(custom_operator custom_operator.cpp)
target_link_libraries(custom_operator PRIVATE tercel::tercel)
