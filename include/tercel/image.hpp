#pragma once

#include <cstddef>
#include <cstdint>

namespace tercel {

/// Eight bits per channel. Alpha is ignored. NV12 and YUYV are BT.601 with video range, and have an even width.
enum class PixelFormat : uint8_t { Bgr, Rgb, Bgra, Rgba, Grey, Nv12, Yuyv };

/// Pixels that the caller owns. For the device "cuda", they may lie in the GPU's memory.
struct ImageView {
  const uint8_t* pixels = nullptr;
  int width = 0;
  int height = 0;
  ptrdiff_t stride = 0;  ///< Bytes from one row to the next; 0 means that the rows are packed.
  PixelFormat format = PixelFormat::Bgr;
  const uint8_t* chroma = nullptr;  ///< NV12's second plane, of the same stride; by default it follows the first.
};

}  // namespace tercel
