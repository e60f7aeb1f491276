#pragma once

#include "graph/operator.hpp"
#include "ops/elementwise.hpp"
#include "ops/quantise.hpp"
#include "ops/window.hpp"

namespace tercel {

/// (input [N,C,H,W], weights [K,C/groups,h,w], bias [K]), with zero padding. Any number of spatial axes.
struct Conv {
  Window window;
  int64_t groups = 1;

  static std::string_view name() { return "Conv"; }
  [[nodiscard]] std::string attributes() const;
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
  static int64_t flops(const Types& inputs, const Types& outputs);
};

/// (input [N,C,H,W], weights [C,K/groups,h,w], bias [K]): input position i adds to output position
/// `source(i, tap)`. The output has `(H - 1) * stride + reach - pad_before - pad_after` rows; a pad may be negative.
struct ConvTranspose {
  Window window;
  int64_t groups = 1;

  static std::string_view name() { return "ConvTranspose"; }
  [[nodiscard]] std::string attributes() const;
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
  static int64_t flops(const Types& inputs, const Types& outputs);
};

/// (input, weights, bias[, residual]): `after(activation(conv) + residual)`. Only lowering makes it, and only from a
/// two-dimensional Float32 convolution. The residual has the output's shape.
struct FusedConv {
  Conv conv;
  Unary activation;
  Unary after;  ///< The identity where there is no residual.

  /// Where these are given, the input is UInt8, the weights are whole numbers from -128 to 127, and the convolution is
  /// bias[k] + filter_steps[k] * sum of weight * (input - input_zeros[c]). That sum cannot overflow 32 bits.
  std::vector<float> input_zeros;
  std::vector<float> filter_steps;
  /// For a residual or an output of UInt8.
  Grid residual_grid;
  Grid output_grid;

  /// Whether the weights and the bias may change from run to run, as in training. Otherwise they are constants.
  bool variable = false;

  [[nodiscard]] bool is_integer() const { return !input_zeros.empty(); }

  static std::string_view name() { return "FusedConv"; }
  [[nodiscard]] std::string attributes() const;
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
  static int64_t flops(const Types& inputs, const Types& outputs);
};

}  // namespace tercel
