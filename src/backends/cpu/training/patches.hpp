#pragma once

// What a convolution with variable weights and its two gradients share. Lowering has taken their padding out.

#include <vector>

#include "backends/cpu/conv/bands.hpp"
#include "backends/cpu/layers/layer.hpp"

namespace tercel::cpu {

/// Where the window of each place lies in a batch of images, for one group of channels.
struct Patches {
  /// `places` is the shape of the convolution's result.
  Patches(const Window& window, int64_t groups, const View& image, const Shape& places);

  int64_t depth;            ///< The channels of a group.
  int64_t run_taps;         ///< Taps that adjoin in memory are one run.
  std::vector<int> starts;  ///< For each place of each image.
  std::vector<int> runs;    ///< From a start.

  [[nodiscard]] int64_t run_length() const { return run_taps * depth; }
  [[nodiscard]] int64_t terms() const { return std::ssize(runs) * run_length(); }
  /// The memory that the windows of `places` add to those before them.
  [[nodiscard]] Ahead ahead(const float* image, Range places) const;
};

}  // namespace tercel::cpu
