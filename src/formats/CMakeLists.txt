find_package(Protobuf REQUIRED)

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${generated}/formats/onnx/schema.pb.cc ${generated}/formats/onnx/schema.pb.h
  COMMAND protobuf::protoc --proto_path=${PROJECT_SOURCE_DIR}/src --cpp_out=${generated} formats/onnx/schema.proto
  DEPENDS onnx/schema.proto)

tercel_library(formats
  SOURCES npy.cpp order_nodes.cpp read_model.cpp stored_tensor.cpp transposed.cpp
          onnx/decode.cpp onnx/functions.cpp onnx/read.cpp onnx/tensor_reader.cpp
          ${generated}/formats/onnx/schema.pb.cc
  PUBLIC tercel_model
  PRIVATE protobuf::libprotobuf-lite)
target_include_directories(tercel_formats SYSTEM PRIVATE ${generated})
