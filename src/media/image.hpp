#pragma once

#include <cstdint>
#include <filesystem>

#include "tercel/image.hpp"
#include "tercel/tensor.hpp"

namespace tercel::media {

inline constexpr int64_t kMaxPixels = int64_t{1} << 28;

/// Packed BGR pixels. Copies share them.
class Image {
 public:
  static constexpr int kChannels = 3;

  Image() = default;
  /// A black image. Throws past kMaxPixels.
  Image(int64_t width, int64_t height);
  /// From a height x width x 3 tensor of bytes.
  explicit Image(Tensor pixels) : pixels_(std::move(pixels)) {}

  [[nodiscard]] int width() const { return static_cast<int>(pixels_.shape().at(1)); }
  [[nodiscard]] int height() const { return static_cast<int>(pixels_.shape().at(0)); }
  [[nodiscard]] uint8_t* row(int y) { return pixels_.data<uint8_t>() + ptrdiff_t{y} * width() * kChannels; }
  [[nodiscard]] Image clone() const { return Image(pixels_.clone()); }
  [[nodiscard]] ImageView view() const { return {pixels_.data<uint8_t>(), width(), height()}; }

 private:
  Tensor pixels_;
};

/// The picture as a viewer shows it: upright, in 8 bits, without alpha. The format is told by content.
/// Throws, naming the file, if it is damaged or incomplete.
Image read_image(const std::filesystem::path& path);

/// In the format that the extension names. Needs the OpenCV module.
void write_image(const std::filesystem::path& path, const Image& image);

bool has_image_extension(const std::filesystem::path& path);

}  // namespace tercel::media
