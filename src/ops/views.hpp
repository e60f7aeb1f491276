#pragma once

#include <optional>

#include "graph/operator.hpp"
#include "graph/strided.hpp"

namespace tercel {

// These operators only re-address their input: `view` says how, for the plain evaluation and for the scheduler.

struct Reshape {
  Shape shape;

  /// Nothing where the elements have to move.
  [[nodiscard]] std::optional<Strided> view(const Strided& input) const;

  static std::string_view name() { return "Reshape"; }
  [[nodiscard]] std::string attributes() const;
  [[nodiscard]] Types infer(const Types& inputs) const;
  static void evaluate(const Evaluation& evaluation);
};

/// Output axis i is input axis permutation[i].
struct Transpose {
  Axes permutation;

  [[nodiscard]] Strided view(const Strided& input) const;
  [[nodiscard]] Transpose inverse() const;

  static std::string_view name() { return "Transpose"; }
  [[nodiscard]] std::string attributes() const;
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
};

/// Along each axis, output[i] = input[start + i * step]. A step may be negative.
struct Slice {
  std::vector<int64_t> starts;
  std::vector<int64_t> steps;
  Shape shape;

  /// `count` elements from `start` along one axis, and everything along the others.
  static Slice along(const Shape& input, size_t axis, int64_t start, int64_t count, int64_t step = 1);
  [[nodiscard]] Strided view(const Strided& input) const;

  static std::string_view name() { return "Slice"; }
  [[nodiscard]] std::string attributes() const;
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
};

/// Repeats dimensions of size 1. The rank stays.
struct Broadcast {
  Shape shape;

  [[nodiscard]] Strided view(const Strided& input) const { return input.broadcast_to(shape); }

  static std::string_view name() { return "Broadcast"; }
  [[nodiscard]] std::string attributes() const;
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
};

}  // namespace tercel
