#pragma once

#include "graph/operator.hpp"

namespace tercel {

enum class Interpolation : uint8_t { Nearest, Linear, Cubic };
enum class Outside : uint8_t { Zeros, Border, Reflection };

/// Where a coordinate in [-1, 1] lies on an axis of `size` pixels.
double grid_to_pixels(double coordinate, int64_t size, bool align_corners);

/// (input [N,C,H,W], grid [N,h,w,2]): samples at (x, y) in [-1, 1]. Any number of spatial axes.
struct GridSample {
  Interpolation interpolation = Interpolation::Linear;
  Outside outside = Outside::Zeros;
  bool align_corners = false;

  static std::string_view name() { return "GridSample"; }
  [[nodiscard]] std::string attributes() const;
  static Types infer(const Types& inputs);
  void evaluate(const Evaluation& evaluation) const;
};

/// (features [N,C,H,W], flow [N,2,H,W]): samples bilinearly at (x + scale_x flow[0], y + scale_y flow[1]), in pixels.
struct Warp {
  Outside outside = Outside::Border;  ///< Zeros or Border.
  float scale_x = 1;
  float scale_y = 1;

  static std::string_view name() { return "Warp"; }
  [[nodiscard]] std::string attributes() const;
  static Types infer(const Types& inputs);
  void evaluate(const Evaluation& evaluation) const;
};

}  // namespace tercel
