#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace tercel {

enum class DataType : uint8_t {
  Float32,
  Float16,
  BFloat16,
  Float64,
  Int8,
  Int16,
  Int32,
  Int64,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Bool,
};

/// Bytes per element.
size_t size_of(DataType type);
/// NumPy's name for the type, such as "float32".
std::string_view name_of(DataType type);

using Shape = std::vector<int64_t>;

/// A dimension that the model leaves to its caller.
inline constexpr int64_t kOpenDimension = -1;

/// Throws for a negative dimension and for a shape past Tercel's limits.
int64_t element_count(const Shape& shape);
/// "1x3x?x?", or "scalar".
std::string to_string(const Shape& shape);

/// A dense, row-major array in host memory. Copies share their elements.
class Tensor {
 public:
  Tensor() = default;
  /// Allocates zeroed elements, aligned to 64 bytes.
  Tensor(DataType type, Shape shape);
  /// Uses the memory at `data` without copying it. `owner`, if given, is held as long as the tensor or a copy lives.
  Tensor(DataType type, Shape shape, void* data, const std::shared_ptr<const void>& owner = nullptr);

  [[nodiscard]] DataType type() const { return type_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] int64_t size() const { return size_; }
  [[nodiscard]] size_t byte_size() const { return static_cast<size_t>(size_) * size_of(type_); }

  template <typename T = std::byte>
  [[nodiscard]] T* data() {
    return static_cast<T*>(data_.get());
  }
  template <typename T = std::byte>
  [[nodiscard]] const T* data() const {
    return static_cast<const T*>(data_.get());
  }

  /// The same elements under another shape of equal size.
  [[nodiscard]] Tensor reshaped(Shape shape) const;
  /// A tensor with its own copy of the elements.
  [[nodiscard]] Tensor clone() const;

 private:
  DataType type_ = DataType::Float32;
  Shape shape_{0};
  int64_t size_ = 0;
  std::shared_ptr<void> data_;
};

/// An input or output of a model.
struct TensorInfo {
  std::string name;
  DataType type = DataType::Float32;
  Shape shape;         ///< May hold kOpenDimension.
  bool ranked = true;  ///< False where the model does not even state the number of dimensions.
};

}  // namespace tercel
