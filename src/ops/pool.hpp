#pragma once

#include "graph/operator.hpp"
#include "ops/window.hpp"

namespace tercel {

enum class PoolKind : uint8_t { Max, Average };

/// Taps outside the input are skipped. A pool over the whole image is a Reduce.
struct Pool {
  PoolKind kind = PoolKind::Max;
  Window window;
  /// Per axis, the padding on each side whose taps count in an average's divisor. Empty for none.
  std::vector<std::pair<int64_t, int64_t>> counted_padding;

  /// How many taps along `axis` count at an output position. An average divides by their product over the axes.
  [[nodiscard]] int64_t counted_taps(size_t axis, int64_t output, int64_t input_size) const;

  [[nodiscard]] std::string_view name() const;
  [[nodiscard]] std::string attributes() const;
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
};

/// For each window, the row-major Int64 position in the whole input of its first maximum.
struct MaxPoolIndices {
  Window window;

  static std::string_view name() { return "MaxPoolIndices"; }
  [[nodiscard]] std::string attributes() const;
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
};

}  // namespace tercel
