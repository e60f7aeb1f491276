#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tercel/detection.hpp"

namespace tercel::perception {

inline float area(const Rect& box) { return box.width * box.height; }

/// Has no area if they do not meet.
inline Rect intersection(const Rect& a, const Rect& b) {
  const float left = std::max(a.left, b.left);
  const float top = std::max(a.top, b.top);
  return {left, top, std::max(std::min(a.left + a.width, b.left + b.width) - left, 0.0F),
          std::max(std::min(a.top + a.height, b.top + b.height) - top, 0.0F)};
}

inline float iou(const Rect& a, const Rect& b) {
  const float shared = area(intersection(a, b));
  return shared > 0 ? shared / (area(a) + area(b) - shared) : 0;
}

inline Rect grown(const Rect& box, float x, float y) {
  return {box.left - x, box.top - y, box.width + 2 * x, box.height + 2 * y};
}

/// Whether the frame's edge may hide a part of the object. A height of zero is unknown.
inline bool reaches_bottom(const Rect& box, int frame_height) {
  return frame_height > 0 && box.top + box.height > static_cast<float>(frame_height) - 1.5F;
}
inline bool shows_whole_height(const Rect& box, int frame_height) {
  return box.top > 1.5F && !reaches_bottom(box, frame_height);
}

/// The standard deviation of a detected edge, in pixels, and of the box's height, as a share of it.
inline double edge_jitter(double height) { return std::hypot(0.04 * height, 0.7); }
inline double height_jitter(double height) { return std::numbers::sqrt2 * edge_jitter(height) / height; }

}  // namespace tercel::perception
