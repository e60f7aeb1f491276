#include "formats/darknet/weights.hpp"

#include <array>
#include <cstring>
#include <utility>

#include "base/fail.hpp"
#include "formats/stored_tensor.hpp"

namespace tercel::darknet {

Weights::Weights(FileBytes file) : rest_(std::move(file)) {
  require(!rest_.text().starts_with("version https://git-lfs"),
          "the weights are a Git LFS pointer; fetch them with `git lfs pull`");
  std::array<int32_t, 3> version{};
  require(rest_.bytes.size() >= sizeof(version), "the weights end inside their header");
  std::memcpy(version.data(), rest_.bytes.data(), sizeof(version));
  const int64_t major = version[0];
  const int64_t minor = version[1];
  transposes_connected_ = major > 1000 || minor > 1000;

  // The count of images seen in training follows. Its width depends on the version, not on the machine.
  const size_t header_size = sizeof(version) + (major * 10 + minor >= 2 ? sizeof(uint64_t) : sizeof(uint32_t));
  require(rest_.bytes.size() >= header_size, "the weights end inside their header");
  rest_.bytes = rest_.bytes.subspan(header_size);
}

Tensor Weights::take(const Shape& shape) {
  const size_t size = static_cast<size_t>(element_count(shape)) * sizeof(float);
  require(size <= rest_.bytes.size(),
          "the weights end before this layer does: they are cut short, or of another network");
  Tensor tensor = stored_tensor(DataType::Float32, shape, {rest_.bytes.first(size), rest_.owner});
  rest_.bytes = rest_.bytes.subspan(size);
  return tensor;
}

Tensor Weights::zeros(const Shape& shape) {
  zeros_.spend(static_cast<size_t>(element_count(shape)) * sizeof(float));
  return {DataType::Float32, shape};
}

void Weights::finish() const {
  require(rest_.bytes.empty(),
          "the weights hold {} bytes more than this network takes: they are of another network, or of another number "
          "of classes",
          rest_.bytes.size());
}

}  // namespace tercel::darknet
