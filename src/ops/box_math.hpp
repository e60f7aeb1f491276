#pragma once

#include <cmath>
#include <cstdint>

#include "base/host_device.hpp"
#include "ops/image_math.hpp"
#include "ops/unary_math.hpp"

// The functions here read a box's numbers through `field(column)`, so that they serve any layout and storage type.
namespace tercel {

struct Box {
  float left = 0;
  float top = 0;
  float right = 0;
  float bottom = 0;
};

/// A row of DetectBoxes' output, in the frame's pixels.
struct FoundBox {
  Box box;
  float score = 0;
  float label = 0;
  float number = 0;  ///< Which of the heads' boxes it is.
};

/// What four fields t mean, in the network's pixels. f is the sigmoid if `box_logits` is set, otherwise the identity.
enum class BoxCoding : uint8_t {
  Centre,       ///< (centre x, centre y, width, height) = t * stride.
  Corners,      ///< (left, top, right, bottom) = t * stride.
  GridExp,      ///< centre = (s f(t) - (s - 1) / 2 + cell) * stride, with s = scale_xy; size = exp(t) * anchor.
  GridSquared,  ///< The same centre; size = (2 f(t))² * anchor.
};

enum class Squash : uint8_t { None, Sigmoid, Softmax };

struct HeadCoding {
  static constexpr int kMaxAnchors = 16;

  BoxCoding coding = BoxCoding::Centre;
  bool box_logits = false;
  int box_column = 0;
  float stride_x = 1;
  float stride_y = 1;
  float scale_xy = 1;
  float anchor_width[kMaxAnchors] = {};   // NOLINT(*-avoid-c-arrays): device code cannot index std::array.
  float anchor_height[kMaxAnchors] = {};  // NOLINT(*-avoid-c-arrays)

  int objectness_column = -1;  ///< -1 for none.
  bool objectness_logits = false;
  int score_column = 4;  ///< The first of `classes` columns.
  int classes = 1;
  Squash class_squash = Squash::None;
  bool best_class_only = false;  ///< A box's only candidate is the first of its top classes.
  int label_column = -1;         ///< Where the model has chosen each box's class, and `classes` is 1; otherwise -1.

  template <typename Field>
  [[nodiscard]] TERCEL_HOST_DEVICE Box box(Field field, int anchor, int row, int column) const {
    const auto t = [&](int i) { return field(box_column + i); };
    const auto f = [&](int i) { return box_logits ? sigmoid(t(i)) : t(i); };
    if (coding == BoxCoding::Corners) return {f(0) * stride_x, f(1) * stride_y, f(2) * stride_x, f(3) * stride_y};
    const auto centre = [&](int i, int cell) {
      return coding == BoxCoding::Centre ? f(i) : scale_xy * f(i) - (scale_xy - 1) / 2 + static_cast<float>(cell);
    };
    const auto size = [&](int i, float stride, const float* anchors) {
      if (coding == BoxCoding::Centre) return f(i) * stride;
      return (coding == BoxCoding::GridExp ? std::exp(t(i)) : 4 * f(i) * f(i)) * anchors[anchor];
    };
    const float x = centre(0, column) * stride_x;
    const float y = centre(1, row) * stride_y;
    const float width = size(2, stride_x, anchor_width);
    const float height = size(3, stride_y, anchor_height);
    return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
  }

  template <typename Field>
  [[nodiscard]] TERCEL_HOST_DEVICE float objectness(Field field) const {
    if (objectness_column < 0) return 1;
    return objectness_logits ? sigmoid(field(objectness_column)) : field(objectness_column);
  }

  /// Calls `candidate(class, score)` for each class that scores above the threshold.
  template <typename Field, typename Candidate>
  TERCEL_HOST_DEVICE void for_each_candidate(Field field, float threshold, Candidate candidate) const {
    float factor = objectness(field);
    // A class's share is at most 1, so most boxes end here.
    if (!(factor > threshold)) return;
    int best = 0;
    float peak = field(score_column);
    if (best_class_only || class_squash == Squash::Softmax) {
      for (int c = 1; c < classes; ++c) {
        if (field(score_column + c) > peak) peak = field(score_column + (best = c));
      }
    }
    if (class_squash == Squash::Softmax) {
      float total = 0;
      for (int c = 0; c < classes; ++c) total += std::exp(field(score_column + c) - peak);
      factor /= total;
    }
    for (int c = best_class_only ? best : 0; c < (best_class_only ? best + 1 : classes); ++c) {
      const float raw = field(score_column + c);
      const float share = class_squash == Squash::None      ? raw
                          : class_squash == Squash::Sigmoid ? sigmoid(raw)
                                                            : std::exp(raw - peak);
      if (factor * share > threshold) candidate(c, factor * share);
    }
  }

  /// The label of a candidate of class `c`.
  template <typename Field>
  [[nodiscard]] TERCEL_HOST_DEVICE float label(Field field, int c) const {
    return label_column < 0 ? static_cast<float>(c) : field(label_column);
  }
};

enum class Overlap : uint8_t {
  None,         ///< The model has suppressed its duplicates.
  Iou,          ///< Intersection over union.
  DistanceIou,  ///< Darknet's IoU - (centre distance² / enclosing diagonal²)^beta, with the frame as the unit square.
};

struct BoxSelection {
  Canvas canvas;
  Overlap overlap = Overlap::Iou;
  float beta = 0.6F;
  int capacity = 1000;
  bool clip_to_frame = true;

  /// Whether one of two boxes, in the network's pixels, suppresses the other.
  [[nodiscard]] TERCEL_HOST_DEVICE bool suppresses(const Box& a, const Box& b, float iou,
                                                   const Placement& place) const {
    if (overlap == Overlap::None) return false;
    const auto area = [](const Box& box) { return (box.right - box.left) * (box.bottom - box.top); };
    const auto least = [](float x, float y) { return x < y ? x : y; };
    const auto most = [](float x, float y) { return x > y ? x : y; };
    const Box common{most(a.left, b.left), most(a.top, b.top), least(a.right, b.right), least(a.bottom, b.bottom)};
    if (common.right <= common.left || common.bottom <= common.top) return false;
    const float ratio = area(common) / (area(a) + area(b) - area(common));
    if (overlap == Overlap::Iou || ratio <= iou) return ratio > iou;
    const auto squared = [&](float x, float y) {
      x /= static_cast<float>(place.width);
      y /= static_cast<float>(place.height);
      return x * x + y * y;
    };
    const float distance = squared(a.left + a.right - b.left - b.right, a.top + a.bottom - b.top - b.bottom) / 4;
    const float diagonal =
        squared(most(a.right, b.right) - least(a.left, b.left), most(a.bottom, b.bottom) - least(a.top, b.top));
    return ratio - std::pow(distance / diagonal, beta) > iou;
  }

  /// From the network's pixels to the frame's.
  [[nodiscard]] TERCEL_HOST_DEVICE Box to_frame(const Box& box, const ImageView& image, const Placement& place) const {
    const auto map = [&](float position, int start, int scaled_size, int frame_size) {
      const auto size = static_cast<float>(frame_size);
      const float mapped = (position - static_cast<float>(start)) * size / static_cast<float>(scaled_size);
      return clip_to_frame ? clip(mapped, 0.0F, size) : mapped;
    };
    return {map(box.left, place.left, place.width, image.width), map(box.top, place.top, place.height, image.height),
            map(box.right, place.left, place.width, image.width),
            map(box.bottom, place.top, place.height, image.height)};
  }
};

}  // namespace tercel
