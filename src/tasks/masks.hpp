#pragma once

#include <span>
#include <vector>

#include "ops/image_math.hpp"
#include "tercel/detection.hpp"
#include "tercel/tensor.hpp"

namespace tercel::tasks {

/// The whole pixels within a box, as yet without their values.
Mask mask_bounds(const Rect& box);

/// The two cells between which a pixel lies, and the second's share.
struct CellTap {
  int first = 0;
  int second = 0;
  float weight = 0;
};

/// Turns a model's mask weights into pixels of the frame.
class MaskPainter {
 public:
  /// A pixel is on the object where the weighted sum of the [1,n,rows,columns] prototypes, which cover the canvas and
  /// are interpolated linearly, is above zero.
  void paint(const Mask& bounds, std::span<const float> weights, const Tensor& prototypes, const Canvas& canvas,
             const ImageView& frame, uint8_t* pixels);

 private:
  std::vector<float> logits_;
  std::vector<CellTap> column_taps_;
};

}  // namespace tercel::tasks
