#pragma once

#include <algorithm>

#include "eval/dataset.hpp"

namespace tercel::eval {

/// Intersection over union; for a crowd, over the prediction's own area.
inline double overlap(const Bounds& predicted, const Truth& truth) {
  const Bounds& box = truth.box;
  const double width =
      std::min(predicted.left + predicted.width, box.left + box.width) - std::max(predicted.left, box.left);
  const double height =
      std::min(predicted.top + predicted.height, box.top + box.height) - std::max(predicted.top, box.top);
  if (width <= 0 || height <= 0) return 0;
  const double common = width * height;
  return common / (truth.crowd ? predicted.area() : predicted.area() + box.area() - common);
}

}  // namespace tercel::eval
