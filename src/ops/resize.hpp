#pragma once

#include "graph/operator.hpp"

namespace tercel {

/// How one axis is resampled: output[i] = sum over t of weights[i * count + t] * input[sources[i * count + t]].
/// Every source is inside the axis. Nearest, linear, cubic and antialiased modes differ only in these tables.
struct Taps {
  int64_t count = 1;
  std::vector<int32_t> sources;
  std::vector<float> weights;

  /// Each of `size` elements `factor` times over; with a factor of 1, the axis as it is.
  static Taps repeating(int64_t size, int64_t factor = 1);
  /// The factor with which these taps repeat an axis of `size` elements, or 0 if they do something else.
  [[nodiscard]] int64_t repeats(int64_t size) const;
  [[nodiscard]] int64_t output_size() const { return std::ssize(sources) / count; }
  bool operator==(const Taps&) const = default;
};

/// Resamples the rows and columns of a float image [N,C,H,W].
struct Resize {
  Taps rows;
  Taps columns;

  /// Whether each output pixel is one of the input's. Then the image may be of UInt8 too.
  [[nodiscard]] bool picks_pixels() const;

  static std::string_view name() { return "Resize"; }
  [[nodiscard]] std::string attributes() const;
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
};

/// The weight of Keys' cubic kernel, with the parameter `a`, at a distance from its centre.
double cubic_weight(double distance, double a);

}  // namespace tercel
