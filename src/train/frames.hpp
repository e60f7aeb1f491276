#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "engine/program.hpp"
#include "ops/expr.hpp"
#include "tasks/image_input.hpp"
#include "train/random.hpp"

namespace tercel::train {

/// How frames are varied.
struct Variation {
  int shift = 0;         ///< The most pixels in each direction.
  float brightness = 0;  ///< The most by which the gain differs from one.
};

/// Turns images into a model's input. They travel as bytes, channels last, and become its floats on the device.
/// Threads may share it.
class Frames {
 public:
  Frames(const tasks::ImageInput& input, const Variation& variation);

  [[nodiscard]] TensorType batch_type(int64_t size) const;
  [[nodiscard]] Expr as_input(const Expr& batch) const;

  void load(const ImageView& image, Random* augmentation, std::span<uint8_t> row) const;
  /// Files are decoded once, as far as a quarter of the machine's memory holds them. False, after a warning, for one
  /// that is damaged.
  bool load(const std::filesystem::path& file, Random* augmentation, std::span<uint8_t> row) const;
  [[nodiscard]] int64_t damaged() const;

 private:
  void fit(const ImageView& image, std::span<uint8_t> pixels) const;
  void vary(const uint8_t* pixels, Random* augmentation, std::span<uint8_t> row) const;

  tasks::ImageInput input_;
  Variation variation_;
  int channels_;

  mutable std::mutex resizing_;
  mutable Runner resizer_;

  mutable std::mutex caching_;
  mutable std::map<std::string, std::vector<uint8_t>> decoded_;  ///< Empty for a damaged file.
  mutable int64_t free_bytes_;
};

}  // namespace tercel::train
