#include "formats/onnx/tensor_reader.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "base/fail.hpp"
#include "base/numbers.hpp"
#include "formats/stored_tensor.hpp"
#include "model/model.hpp"

namespace tercel::onnx {
namespace {

namespace fs = std::filesystem;

constexpr auto kAbsentTypes = std::to_array<std::pair<int, std::string_view>>({{0, "undefined"},
                                                                               {8, "string"},
                                                                               {14, "complex64"},
                                                                               {15, "complex128"},
                                                                               {17, "float8e4m3fn"},
                                                                               {18, "float8e4m3fnuz"},
                                                                               {19, "float8e5m2"},
                                                                               {20, "float8e5m2fnuz"},
                                                                               {21, "uint4"},
                                                                               {22, "int4"},
                                                                               {23, "float4e2m1"},
                                                                               {24, "float8e8m0"},
                                                                               {25, "uint2"},
                                                                               {26, "int2"}});

/// A list holds each element in the low bytes of a number that may be wider.
template <typename Number>
Tensor from_list(const google::protobuf::RepeatedField<Number>& list, DataType type, const Shape& shape) {
  if (list.size() != element_count(shape)) fail("a {} tensor has {} values", to_string(shape), list.size());
  Tensor tensor(type, shape);
  const size_t width = size_of(type);
  for (int index = 0; index < list.size(); ++index) std::memcpy(tensor.data() + index * width, &list[index], width);
  return tensor;
}

Tensor read_embedded(TensorProto& proto, DataType type, const Shape& shape) {
  if (!proto.raw_data().empty()) {
    const auto raw = std::make_shared<std::string>(std::move(*proto.mutable_raw_data()));
    return stored_tensor(type, shape, {std::as_bytes(std::span(*raw)), raw});
  }
  switch (type) {
    case DataType::Float32: return from_list(proto.float_data(), type, shape);
    case DataType::Float64: return from_list(proto.double_data(), type, shape);
    case DataType::Int64: return from_list(proto.int64_data(), type, shape);
    case DataType::UInt32:
    case DataType::UInt64: return from_list(proto.uint64_data(), type, shape);
    default: return from_list(proto.int32_data(), type, shape);
  }
}

size_t byte_count(const StringStringEntryProto& entry) {
  const std::string& text = entry.value();
  size_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  require(error == std::errc() && end == text.data() + text.size(), "the {} '{}' of its external data is not a number",
          entry.key(), text);
  return count;
}

bool is_inside(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

/// The place among `shape`'s elements that a sparse tensor's index names: one number, or one for each axis.
int64_t place_of(std::span<const int64_t> index, const Shape& shape) {
  int64_t place = 0;
  for (size_t axis = 0; axis < index.size(); ++axis) {
    const int64_t extent = index.size() == 1 ? element_count(shape) : shape[axis];
    require(index[axis] >= 0 && index[axis] < extent, "the sparse index {} lies outside the tensor", index[axis]);
    place = place * extent + index[axis];
  }
  return place;
}

}  // namespace

DataType element_type(int code) {
  if (const auto type = from_onnx_type(code)) return *type;
  for (const auto& [absent, name] : kAbsentTypes) {
    require(code != absent, "the element type {} is not supported", name);
  }
  fail("the element type number {} is not supported", code);
}

Tensor TensorReader::read(TensorProto& proto) {
  if (const auto found = tensors_.find(&proto); found != tensors_.end()) return found->second;
  const DataType type = element_type(proto.data_type());
  const Shape shape(proto.dims().begin(), proto.dims().end());
  const bool external = proto.data_location() == TensorProto::EXTERNAL;
  return tensors_[&proto] = external ? read_external(proto, type, shape) : read_embedded(proto, type, shape);
}

Tensor TensorReader::read(SparseTensorProto& proto) {
  if (const auto found = tensors_.find(&proto); found != tensors_.end()) return found->second;
  const Tensor values = read(*proto.mutable_values());
  const Shape shape(proto.dims().begin(), proto.dims().end());
  sparse_.spend(static_cast<size_t>(element_count(shape)) * size_of(values.type()));
  Tensor dense(values.type(), shape);
  if (values.size() > 0) {
    const auto indices = values_of<int64_t>(read(*proto.mutable_indices()));
    const auto count = static_cast<size_t>(values.size());
    require(!indices.empty() && (indices.size() == count || indices.size() == count * dense.shape().size()),
            "a sparse tensor has {} values but {} indices", count, indices.size());
    const size_t axes = indices.size() / count;
    const size_t width = size_of(values.type());
    for (size_t entry = 0; entry < count; ++entry) {
      const int64_t place = place_of(std::span(indices).subspan(entry * axes, axes), dense.shape());
      std::memcpy(dense.data() + place * width, values.data() + entry * width, width);
    }
  }
  return tensors_[&proto] = dense;
}

Tensor TensorReader::read_external(const TensorProto& proto, DataType type, const Shape& shape) {
  std::string location;
  size_t offset = 0;
  size_t length = static_cast<size_t>(element_count(shape)) * size_of(type);
  for (const StringStringEntryProto& entry : proto.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "offset") offset = byte_count(entry);
    if (entry.key() == "length") length = byte_count(entry);
  }
  if (length == 0) return stored_tensor(type, shape, {});
  const FileBytes& file = external_file(location);
  require(offset <= file.bytes.size() && length <= file.bytes.size() - offset,
          "{} is cut short: it has {} bytes, and {} are wanted at offset {}", location, file.bytes.size(), length,
          offset);
  return stored_tensor(type, shape, {file.bytes.subspan(offset, length), file.owner});
}

const FileBytes& TensorReader::external_file(const std::string& location) {
  if (const auto found = external_files_.find(location); found != external_files_.end()) return found->second;
  const fs::path relative = fs::path(location).lexically_normal();
  require(!relative.empty() && !location.contains('\0'), "its external data has no valid location");
  require(relative.is_relative() && *relative.begin() != "..", "the external data '{}' is outside the model's folder",
          location);

  const fs::path path = fs::absolute(model_path_).parent_path() / relative;
  std::error_code error;
  const fs::path target = fs::canonical(path, error);
  require(!error, "the external data {}: {}", path.string(), error.message());
  // In a download cache the model and its data are both links, into one folder.
  require(is_inside(target, fs::canonical(fs::absolute(model_path_).parent_path())) ||
              is_inside(target, fs::weakly_canonical(fs::absolute(model_path_)).parent_path()),
          "the external data '{}' is a link that leads outside the model's folder", location);
  return external_files_[location] = map_file(target);
}

}  // namespace tercel::onnx
