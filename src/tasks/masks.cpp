#include "tasks/masks.hpp"

#include <algorithm>
#include <cmath>

namespace tercel::tasks {
namespace {

/// One axis of the way from the frame, through the canvas, to the prototypes' cells.
struct Axis {
  int frame_size, start, scaled_size, canvas_size, cells;

  [[nodiscard]] CellTap tap(int pixel) const {
    const double on_canvas = start + (pixel + 0.5) * scaled_size / frame_size;
    const double cell = std::clamp(on_canvas * cells / canvas_size - 0.5, 0.0, cells - 1.0);
    const int first = static_cast<int>(cell);
    return {first, std::min(first + 1, cells - 1), static_cast<float>(cell - first)};
  }
};

}  // namespace

Mask mask_bounds(const Rect& box) {
  if (!(box.width > 0 && box.height > 0)) return {};
  // A box clipped to the frame may come back from left + width a rounding error too wide.
  const auto first_pixel_from = [](float edge) { return static_cast<int>(std::ceil(edge - 1e-2F)); };
  const int left = first_pixel_from(box.left);
  const int top = first_pixel_from(box.top);
  return {left, top, first_pixel_from(box.left + box.width) - left, first_pixel_from(box.top + box.height) - top};
}

void MaskPainter::paint(const Mask& bounds, std::span<const float> weights, const Tensor& prototypes,
                        const Canvas& canvas, const ImageView& frame, uint8_t* pixels) {
  if (bounds.width == 0 || bounds.height == 0) return;
  const Placement place = canvas.place(frame);
  const Axis down{frame.height, place.top, place.height, canvas.height, static_cast<int>(prototypes.shape()[2])};
  const Axis across{frame.width, place.left, place.width, canvas.width, static_cast<int>(prototypes.shape()[3])};
  column_taps_.resize(bounds.width);
  for (int x = 0; x < bounds.width; ++x) column_taps_[x] = across.tap(bounds.left + x);

  // Only the cells under the box are summed.
  const ptrdiff_t cells = ptrdiff_t{down.cells} * across.cells;
  const int first_column = column_taps_.front().first;
  const int end_column = column_taps_.back().second + 1;
  logits_.resize(cells);
  for (int row = down.tap(bounds.top).first; row <= down.tap(bounds.top + bounds.height - 1).second; ++row) {
    float* sums = logits_.data() + row * across.cells;
    const float* plane = prototypes.data<float>() + row * across.cells;
    std::fill(sums + first_column, sums + end_column, 0.0F);
    for (const float weight : weights) {
      for (int column = first_column; column < end_column; ++column) sums[column] += weight * plane[column];
      plane += cells;
    }
  }

  for (int y = 0; y < bounds.height; ++y) {
    const CellTap row = down.tap(bounds.top + y);
    const float* upper = logits_.data() + row.first * across.cells;
    const float* lower = logits_.data() + row.second * across.cells;
    const auto at = [&](int column) { return upper[column] + row.weight * (lower[column] - upper[column]); };
    for (const auto& [first, second, weight] : column_taps_) {
      *pixels++ = at(first) + weight * (at(second) - at(first)) > 0 ? 1 : 0;
    }
  }
}

}  // namespace tercel::tasks
