#pragma once

#include <cstdint>
#include <span>

#include "media/image.hpp"

namespace tercel::media {

Image decode_jpeg(std::span<const uint8_t> bytes);
Image decode_png(std::span<const uint8_t> bytes);

/// Turns and mirrors an image as its EXIF block (which starts at the TIFF header, and may be empty) says.
Image upright(Image image, std::span<const uint8_t> exif);

}  // namespace tercel::media
