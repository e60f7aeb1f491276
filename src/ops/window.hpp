#pragma once

#include <string>
#include <vector>

#include "tercel/tensor.hpp"

namespace tercel {

/// How a convolution or a pool slides along one axis.
struct WindowAxis {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;

  /// `radius` taps on each side of every position.
  static WindowAxis centred(int64_t radius) { return {2 * radius + 1, 1, 1, radius, radius}; }

  /// From the first tap to the last, both included.
  [[nodiscard]] int64_t reach() const { return (size - 1) * dilation + 1; }
  /// The input position that a tap reads; it may lie in the padding.
  [[nodiscard]] int64_t source(int64_t output, int64_t tap) const {
    return output * stride + tap * dilation - pad_before;
  }
  bool operator==(const WindowAxis&) const = default;
};

/// An entry per spatial axis: {rows, columns} for images. One-dimensional layers are imported as images of one row.
using Window = std::vector<WindowAxis>;

/// Throws unless the window is well formed and has an entry for each axis of `input` after [N, C].
void check_window(const Window& window, const Shape& input);
/// [N, channels, the places at which the window fits the padded input...].
Shape slide(const Window& window, const Shape& input, int64_t channels);
Shape sizes_of(const Window& window);
std::string to_string(const Window& window);

/// Consecutive places of a window along the last axis, at all of which one tap falls inside the image.
struct TapRun {
  int64_t place = 0;  ///< The first of them, row-major among all places.
  int64_t pixel = 0;  ///< What the tap reads there, row-major in the image; each next place is one stride further.
  int64_t count = 0;
};

/// The runs of each tap, the taps in row-major order. `image` and `places` are [N, C, spatial axes...].
std::vector<std::vector<TapRun>> tap_runs(const Window& window, const Shape& image, const Shape& places);

}  // namespace tercel
