#pragma once

#include "tercel/image.hpp"

namespace tercel {

/// What may change from frame to frame without a new plan.
struct Frame {
  ImageView image;  ///< Its stride is never 0 here.
  float threshold = 0;
  float iou = 0;
};

}  // namespace tercel
