#pragma once

#include <cstddef>
#include <cstdint>

namespace tercel {

/// Eight bits per channel, interleaved. Alpha is ignored.
enum class PixelFormat : uint8_t { Bgr, Rgb, Bgra, Rgba, Grey };

/// Pixels that the caller owns.
struct ImageView {
  const uint8_t* pixels = nullptr;
  int width = 0;
  int height = 0;
  ptrdiff_t stride = 0;  ///< Bytes from one row to the next; 0 means that the rows are packed.
  PixelFormat format = PixelFormat::Bgr;
};

}  // namespace tercel
