find_package(FlatBuffers REQUIRED NAMES FlatBuffers Flatbuffers flatbuffers)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Protobuf REQUIRED)

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${generated}/formats/onnx/schema.pb.cc ${generated}/formats/onnx/schema.pb.h
  COMMAND protobuf::protoc --proto_path=${PROJECT_SOURCE_DIR}/src --cpp_out=${generated} formats/onnx/schema.proto
  DEPENDS onnx/schema.proto)
add_custom_command(
  OUTPUT ${generated}/formats/engine_file/schema_generated.h
  COMMAND flatbuffers::flatc --cpp --scoped-enums -o ${generated}/formats/engine_file
          ${CMAKE_CURRENT_SOURCE_DIR}/engine_file/schema.fbs
  DEPENDS engine_file/schema.fbs)

tercel_library(formats
  SOURCES model_builder.cpp npy.cpp order_nodes.cpp read_model.cpp stored_tensor.cpp transposed.cpp
          darknet/activations.cpp darknet/cfg.cpp darknet/layers.cpp darknet/read.cpp darknet/weighted_layers.cpp
          darknet/weights.cpp
          engine_file/engine_file.cpp engine_file/join.cpp engine_file/split.cpp
          onnx/decode.cpp onnx/functions.cpp onnx/read.cpp onnx/tensor_reader.cpp onnx/write.cpp
          ${generated}/formats/engine_file/schema_generated.h
          ${generated}/formats/onnx/schema.pb.cc
  PUBLIC tercel_model
  PRIVATE flatbuffers::flatbuffers nlohmann_json::nlohmann_json protobuf::libprotobuf-lite)
target_include_directories(tercel_formats SYSTEM PRIVATE ${generated} ${XXHASH_INCLUDE_DIR})
