#pragma once

// The gradients that the other primitives cannot spell, or not quickly.

#include <optional>

#include "ops/conv.hpp"
#include "ops/training_math.hpp"

namespace tercel {

/// (gradient, value) of one shape: the gradient times the slope at the value.
struct Gate {
  Slopes slopes;

  static std::string_view name() { return "Gate"; }
  [[nodiscard]] std::string attributes() const;
  static Types infer(const Types& inputs);
  void evaluate(const Evaluation& evaluation) const;
};

/// (input [N,C,H,W], gradient of the output [N,K,h,w]): the gradients of the weights, as
/// [rows, columns, C/groups, K], and of the bias.
struct ConvWeightGradient {
  Conv conv;

  static std::string_view name() { return "ConvWeightGradient"; }
  [[nodiscard]] std::string attributes() const { return conv.attributes(); }
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
  static int64_t flops(const Types& inputs, const Types& outputs);
};

/// (input [N,C,H,W], gradient of the output): each window's gradient goes to its first maximum.
struct MaxPoolGradient {
  Window window;

  static std::string_view name() { return "MaxPoolGradient"; }
  [[nodiscard]] std::string attributes() const { return to_string(window); }
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
};

/// (input, weights, bias, value): a ConvTranspose and a Gate. Only lowering makes it.
struct GatedConvTranspose {
  ConvTranspose conv;
  Gate gate;

  static std::string_view name() { return "GatedConvTranspose"; }
  [[nodiscard]] std::string attributes() const { return conv.attributes() + ' ' + gate.attributes(); }
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
  static int64_t flops(const Types& inputs, const Types& outputs) { return ConvTranspose::flops(inputs, outputs); }
};

/// (a [M,K], b [K,N], bias [1,N][, value]): activation(a b + bias), and with a value a Gate. Only lowering makes it,
/// where `b` is no constant.
struct Dense {
  Unary activation;
  std::optional<Gate> gate;

  static std::string_view name() { return "Dense"; }
  [[nodiscard]] std::string attributes() const;
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
  static int64_t flops(const Types& inputs, const Types& outputs);
};

}  // namespace tercel
