#pragma once

#include "tercel/image.hpp"

namespace tercel {

/// What may change from frame to frame without a new plan.
struct Frame {
  ImageView image;  ///< Its stride is never 0 here, and NV12 has its chroma.
  float threshold = 0;
  float iou = 0;
  void* stream = nullptr;  ///< The caller's CUDA stream, on which the pixels and inputs get ready.
};

}  // namespace tercel
