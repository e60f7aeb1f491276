#pragma once

#include <optional>

#include "backends/cuda/driver.hpp"
#include "graph/frame.hpp"

namespace tercel::cuda {

/// Keeps the device's copy of a frame: its pixels, unless they are in reach already, and the block of parameters that
/// the kernels read.
class FrameUploader {
 public:
  FrameUploader(Frame* block, const Capabilities& device, const Stream& stream)
      : block_(block), device_(device), stream_(stream) {}

  void upload(const Frame& frame, bool with_pixels);

 private:
  ImageView upload_pixels(ImageView image);

  Frame* block_;
  const Capabilities& device_;
  const Stream& stream_;
  DeviceMemory pixels_;
  size_t capacity_ = 0;
  std::optional<Frame> sent_;
};

}  // namespace tercel::cuda
