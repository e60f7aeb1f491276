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
          onnx/decode.cpp onnx/functions.cpp onnx/raise_opset.cpp onnx/read.cpp onnx/tensor_reader.cpp onnx/write.cpp
          ${generated}/formats/engine_file/schema_generated.h
          ${generated}/formats/onnx/schema.pb.cc
  PUBLIC tercel_model
  PRIVATE tercel_graph flatbuffers::flatbuffers nlohmann_json::nlohmann_json protobuf::libprotobuf-lite)
target_include_directories(tercel_formats SYSTEM PRIVATE ${generated} ${XXHASH_INCLUDE_DIR})

if(TERCEL_KERAS)
  find_package(HDF5 REQUIRED COMPONENTS C HL)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)
  target_sources(tercel_formats PRIVATE
    keras/child_process.cpp
    keras/config.cpp keras/convolutions.cpp keras/elementwise_layers.cpp keras/hdf5.cpp keras/layer.cpp
    keras/layer_kinds.cpp keras/read.cpp keras/sequence_layers.cpp keras/spatial_layers.cpp keras/translate.cpp
    keras/translator.cpp)
  target_link_libraries(tercel_formats PRIVATE hdf5::hdf5 hdf5::hdf5_hl PkgConfig::libzip)
else()
  target_sources(tercel_formats PRIVATE keras/absent.cpp)
endif()
