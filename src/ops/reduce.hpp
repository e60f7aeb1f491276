#pragma once

#include "graph/operator.hpp"
#include "graph/strided.hpp"

namespace tercel {

enum class ReduceKind : uint8_t { Sum, Mean, Max, Min, Product };

/// The reduced axes stay, with size 1.
struct Reduce {
  ReduceKind kind = ReduceKind::Sum;
  Axes axes;  ///< Ascending.

  [[nodiscard]] std::string_view name() const;
  [[nodiscard]] std::string attributes() const;
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
};

/// The running sum or product along an axis, each element included.
struct Accumulate {
  size_t axis = 0;
  bool product = false;

  static std::string_view name() { return "Accumulate"; }
  [[nodiscard]] std::string attributes() const;
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
};

struct Softmax {
  size_t axis = 0;

  static std::string_view name() { return "Softmax"; }
  [[nodiscard]] std::string attributes() const;
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
};

/// (x - mean) / sqrt(variance + epsilon) over the axes from `first_axis` on: layer, instance and group normalisation,
/// before their scale and shift.
struct Normalise {
  size_t first_axis = 0;
  float epsilon = 0;

  static std::string_view name() { return "Normalise"; }
  [[nodiscard]] std::string attributes() const;
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
};

}  // namespace tercel
