#include "tercel/tensor.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "base/fail.hpp"
#include "base/limits.hpp"

namespace tercel {
namespace {

struct TypeFacts {
  std::string_view name;
  size_t size;
};

constexpr auto kTypes = std::to_array<TypeFacts>({{"float32", 4},
                                                  {"float16", 2},
                                                  {"bfloat16", 2},
                                                  {"float64", 8},
                                                  {"int8", 1},
                                                  {"int16", 2},
                                                  {"int32", 4},
                                                  {"int64", 8},
                                                  {"uint8", 1},
                                                  {"uint16", 2},
                                                  {"uint32", 4},
                                                  {"uint64", 8},
                                                  {"bool", 1}});

constexpr size_t kAlignment = 64;

}  // namespace

size_t size_of(DataType type) { return kTypes.at(static_cast<size_t>(type)).size; }

std::string_view name_of(DataType type) { return kTypes.at(static_cast<size_t>(type)).name; }

int64_t element_count(const Shape& shape) {
  require(shape.size() <= limits::kRank, "a tensor has {} dimensions; the limit is {}", shape.size(), limits::kRank);
  // An empty tensor is held to the limit too, so that its strides cannot overflow.
  int64_t extent = 1;
  bool empty = false;
  for (const int64_t dimension : shape) {
    require(dimension >= 0, "a tensor has the negative dimension {}", dimension);
    if (dimension > limits::kTensorElements / extent) {
      fail("a {} tensor is past the limit of {} elements", to_string(shape), limits::kTensorElements);
    }
    extent *= std::max<int64_t>(dimension, 1);
    empty = empty || dimension == 0;
  }
  return empty ? 0 : extent;
}

std::string to_string(const Shape& shape) {
  std::string text;
  for (const int64_t dimension : shape) {
    if (!text.empty()) text += 'x';
    text += dimension == kOpenDimension ? "?" : std::to_string(dimension);
  }
  return shape.empty() ? "scalar" : text;
}

Tensor::Tensor(DataType type, Shape shape) : type_(type), shape_(std::move(shape)), size_(element_count(shape_)) {
  // calloc leaves large blocks untouched until they are used.
  size_t space = byte_size() + kAlignment;
  void* start = std::calloc(space, 1);
  if (start == nullptr) fail("out of memory for a {} {} tensor", name_of(type), to_string(shape_));
  // Filling a large tensor is mostly page faults otherwise.
  constexpr uintptr_t kPage = 4096;
  if (space >= size_t{4} << 20)
    madvise(static_cast<char*>(start) - reinterpret_cast<uintptr_t>(start) % kPage, space, MADV_HUGEPAGE);
  const std::shared_ptr<void> block(start, std::free);
  data_ = std::shared_ptr<void>(block, std::align(kAlignment, byte_size(), start, space));
}

Tensor::Tensor(DataType type, Shape shape, void* data, const std::shared_ptr<const void>& owner)
    : type_(type), shape_(std::move(shape)), size_(element_count(shape_)), data_(owner, data) {}

Tensor Tensor::reshaped(Shape shape) const {
  if (element_count(shape) != size_) fail("cannot reshape {} to {}", to_string(shape_), to_string(shape));
  return {type_, std::move(shape), data_.get(), data_};
}

Tensor Tensor::clone() const {
  Tensor copy(type_, shape_);
  std::copy_n(data(), byte_size(), copy.data());
  return copy;
}

}  // namespace tercel
