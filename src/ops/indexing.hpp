#pragma once

#include <optional>

#include "graph/operator.hpp"
#include "ops/binary_math.hpp"

namespace tercel {

/// Indices are Int64, and negative ones count from the end. One that is out of range is an error.
int64_t checked_index(int64_t index, int64_t size);

/// (data, indices): the shape of `indices` takes the place of `axis`.
struct Gather {
  size_t axis = 0;

  static std::string_view name() { return "Gather"; }
  [[nodiscard]] std::string attributes() const;
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
};

/// (data, indices) of one rank: output[i, j] = data[i, indices[i, j]], for axis 1.
struct GatherElements {
  size_t axis = 0;

  static std::string_view name() { return "GatherElements"; }
  [[nodiscard]] std::string attributes() const;
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
};

/// (data, indices, updates) of one rank: `data`, with output[i, indices[i, j]] = updates[i, j], for axis 1.
struct ScatterElements {
  size_t axis = 0;
  std::optional<BinaryKind> combine;  ///< How an update joins what is there; by default it overwrites.

  static std::string_view name() { return "ScatterElements"; }
  [[nodiscard]] std::string attributes() const;
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
};

/// The Int64 positions of the `count` largest or smallest elements along an axis, best first. Ties go to the earlier
/// element, and NaN counts as the largest.
struct TopK {
  size_t axis = 0;
  int64_t count = 1;
  bool largest = true;

  static std::string_view name() { return "TopK"; }
  [[nodiscard]] std::string attributes() const;
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
};

}  // namespace tercel
