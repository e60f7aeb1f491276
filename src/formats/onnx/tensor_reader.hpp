#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>

#include "base/files.hpp"
#include "base/limits.hpp"
#include "formats/allowance.hpp"
#include "formats/onnx/schema.pb.h"
#include "tercel/tensor.hpp"

namespace tercel::onnx {

/// Throws, naming the type, if Tercel lacks it.
DataType element_type(int code);

/// Turns the tensor messages of one model into tensors.
class TensorReader {
 public:
  explicit TensorReader(std::filesystem::path model_path) : model_path_(std::move(model_path)) {}

  /// Takes the elements out of the message. A message that is read again gives the same tensor.
  Tensor read(TensorProto& proto);
  Tensor read(SparseTensorProto& proto);

 private:
  Tensor read_external(const TensorProto& proto, DataType type, const Shape& shape);
  const FileBytes& external_file(const std::string& location);

  std::filesystem::path model_path_;
  std::map<std::string, FileBytes> external_files_;
  Allowance sparse_{"the sparse tensors, made dense,", limits::kImpliedBytes};
  std::unordered_map<const void*, Tensor> tensors_;  // By message: each call of a function reads its tensors.
};

}  // namespace tercel::onnx
