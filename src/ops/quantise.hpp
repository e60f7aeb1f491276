#pragma once

#include <vector>

#include "graph/operator.hpp"

namespace tercel {

/// What the bytes of an image [N,C,H,W] stand for: q in channel c is (q - zeros[c]) * steps[c]. The steps are above
/// zero, and the zeros are whole numbers from 0 to 255. An empty grid stands for a float image.
struct Grid {
  std::vector<float> steps;
  std::vector<float> zeros;

  [[nodiscard]] bool empty() const { return steps.empty(); }
  [[nodiscard]] int64_t channels() const { return std::ssize(steps); }
  /// The grid of `count` channels, `stride` apart.
  [[nodiscard]] Grid part(int64_t first, int64_t count, int64_t stride = 1) const;
  void append(const Grid& other);
  bool operator==(const Grid&) const = default;
};

std::string to_string(const Grid& grid);

/// Float32 to UInt8: the nearest point of the grid, ties to even.
struct Quantise {
  Grid grid;

  static std::string_view name() { return "Quantise"; }
  [[nodiscard]] std::string attributes() const { return to_string(grid); }
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
};

/// UInt8 to Float32.
struct Dequantise {
  Grid grid;

  static std::string_view name() { return "Dequantise"; }
  [[nodiscard]] std::string attributes() const { return to_string(grid); }
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
};

}  // namespace tercel
