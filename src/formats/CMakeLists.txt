find_package(nlohmann_json REQUIRED)
find_package(Protobuf REQUIRED)

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${generated}/formats/onnx/schema.pb.cc ${generated}/formats/onnx/schema.pb.h
  COMMAND protobuf::protoc --proto_path=${PROJECT_SOURCE_DIR}/src --cpp_out=${generated} formats/onnx/schema.proto
  DEPENDS onnx/schema.proto)

tercel_library(formats
  SOURCES model_builder.cpp npy.cpp order_nodes.cpp read_model.cpp stored_tensor.cpp transposed.cpp
          darknet/activations.cpp darknet/cfg.cpp darknet/layers.cpp darknet/read.cpp darknet/weighted_layers.cpp
          darknet/weights.cpp
          onnx/decode.cpp onnx/functions.cpp onnx/read.cpp onnx/tensor_reader.cpp
          ${generated}/formats/onnx/schema.pb.cc
  PUBLIC tercel_model
  PRIVATE nlohmann_json::nlohmann_json protobuf::libprotobuf-lite)
target_include_directories(tercel_formats SYSTEM PRIVATE ${generated})
