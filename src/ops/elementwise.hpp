#pragma once

#include "graph/operator.hpp"
#include "ops/binary_math.hpp"
#include "ops/unary_math.hpp"

namespace tercel {

/// A function of each element of a float tensor.
struct Unary {
  UnaryKind kind = UnaryKind::Identity;
  float alpha = 0;
  float beta = 0;

  /// Whether a convolution's epilogue may apply it.
  [[nodiscard]] bool is_activation() const { return kind <= UnaryKind::Softplus; }
  bool operator==(const Unary&) const = default;

  [[nodiscard]] std::string_view name() const;
  [[nodiscard]] std::string attributes() const;
  static Types infer(const Types& inputs);
  void evaluate(const Evaluation& evaluation) const;
};

/// (a, b) of one type and one rank; dimensions of size 1 are broadcast.
struct Binary {
  BinaryKind kind = BinaryKind::Add;

  [[nodiscard]] std::string_view name() const;
  static std::string attributes() { return {}; }
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
};

/// (condition, if_true, if_false) of one rank; dimensions of size 1 are broadcast.
struct Where {
  static std::string_view name() { return "Where"; }
  static std::string attributes() { return {}; }
  static Types infer(const Types& inputs);
  static void evaluate(const Evaluation& evaluation);
};

/// Converts as tercel::convert does.
struct Cast {
  DataType to = DataType::Float32;

  static std::string_view name() { return "Cast"; }
  [[nodiscard]] std::string attributes() const;
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
};

/// The shape to which operands of one rank broadcast.
Shape broadcast_shape(const Types& operands);

/// Binary's definition on integers: wrapping, and never undefined.
int64_t integer_binary(BinaryKind kind, int64_t a, int64_t b, bool is_unsigned);

}  // namespace tercel
