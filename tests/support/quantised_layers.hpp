#pragma once

#include <cmath>

#include "base/numbers.hpp"
#include "ops/conv.hpp"
#include "ops/quantise.hpp"
#include "support/graphs.hpp"

/// Seeded layers in eight bits, spelled with Quantise and Dequantise.
namespace tercel::test {

inline Grid any_grid(Sketch& s, int64_t channels) {
  Grid grid;
  for (int64_t channel = 0; channel < channels; ++channel) {
    grid.steps.push_back(0.00201F * static_cast<float>(s.between(8, 20)));
    grid.zeros.push_back(static_cast<float>(s.pick<int64_t>({0, 255, s.between(0, 255), s.between(100, 156)})));
  }
  return grid;
}

inline Expr byte_input(Sketch& s, const Shape& shape) {
  std::vector<uint8_t> levels(element_count(shape));
  for (uint8_t& level : levels)
    level = static_cast<uint8_t>(s.pick<int64_t>({0, 255, s.between(0, 255), s.between(0, 255)}));
  return s.input(make_tensor(shape, levels));
}

/// With `extreme`, all the weights are at the end of their range, where a sum of 16 bits would saturate.
inline Expr integer_conv(Sketch& s, const Expr& bytes, const Grid& grid, int64_t filters, const Conv& conv,
                         bool extreme = false) {
  const Shape shape{filters, bytes.dim(1) / conv.groups, conv.window[0].size, conv.window[1].size};
  const int64_t terms = element_count(shape) / filters;
  std::vector<float> weights;
  for (int64_t filter = 0; filter < filters; ++filter) {
    const float step = 1e-5F * static_cast<float>(s.between(5, 10)) / std::sqrt(static_cast<float>(terms));
    for (int64_t term = 0; term < terms; ++term) {
      const int64_t channel = filter / (filters / conv.groups) * shape[1] + term / (shape[2] * shape[3]);
      weights.push_back(step * static_cast<float>(extreme ? s.pick({-128, -128, 127}) : s.between(-128, 127)) /
                        grid.steps[channel]);
    }
  }
  return bytes.apply(Dequantise{grid})
      .apply(conv, bytes.constant(make_tensor(shape, weights)), s.weights({filters}, 0.5F));
}

inline int64_t channels(Sketch& s) { return s.pick<int64_t>({1, 3, 8, 13, 16, 32, 48, 64, 85, 160}); }

inline Expr with_epilogue(Sketch& s, Expr y) {
  if (s.chance(2)) y = s.activation(y);
  if (s.chance(3))
    y = y + (s.chance(4) ? s.input(y.shape()) : byte_input(s, y.shape()).apply(Dequantise{any_grid(s, y.dim(1))}));
  if (s.chance(4)) y = s.activation(y);
  return s.chance(4) ? y : y.apply(Quantise{any_grid(s, y.dim(1))});
}

/// One convolution of any window, grouping and epilogue, on an image of up to `size` rows and columns.
inline Expr any_integer_layer(Sketch& s, int64_t size) {
  const int64_t depth = channels(s);
  const auto groups = s.pick<int64_t>({1, 1, 1, 1, 2, depth});
  const Expr x = byte_input(
      s, {s.pick({1, 1, 2}), groups == depth ? depth : groups * depth, s.between(1, size), s.between(1, size)});
  WindowAxis usual = WindowAxis::centred(s.pick({0, 1, 1, 2}));
  usual.stride = s.pick({1, 1, 2});
  const Window window = s.chance(3) ? Window{s.window_axis(x.dim(2)), s.window_axis(x.dim(3))} : Window(2, usual);
  const int64_t filters = groups > 2 ? groups : groups * channels(s);
  return with_epilogue(s, integer_conv(s, x, any_grid(s, x.dim(1)), filters, {window, groups}, s.chance(6)));
}

}  // namespace tercel::test
