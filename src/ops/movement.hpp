#pragma once

#include "graph/operator.hpp"
#include "graph/strided.hpp"

namespace tercel {

struct Concat {
  size_t axis = 0;

  static std::string_view name() { return "Concat"; }
  [[nodiscard]] std::string attributes() const;
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
};

enum class PadMode : uint8_t { Constant, Reflect, Edge, Wrap };

/// (input, fill): adds elements around each axis. `fill` has one element.
struct Pad {
  std::vector<int64_t> before;
  std::vector<int64_t> after;
  PadMode mode = PadMode::Constant;

  /// Where `position` of an axis of `size` elements reads from; -1 for the fill.
  [[nodiscard]] int64_t source(int64_t position, int64_t size) const;

  static std::string_view name() { return "Pad"; }
  [[nodiscard]] std::string attributes() const;
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
};

/// [N,C,H,W] to [N,block²C,H/block,W/block]: channel (y * block + x) * C + c holds the pixels at (y, x) in each block.
/// With `columns_first`, as in YOLO's Focus stem, it is channel (x * block + y) * C + c.
struct SpaceToDepth {
  int64_t block = 2;
  bool columns_first = false;

  /// The operator is a Reshape to blocked(), a Transpose by permutation(), and a Reshape.
  [[nodiscard]] Shape blocked(const Shape& input) const;
  [[nodiscard]] Axes permutation() const;

  static std::string_view name() { return "SpaceToDepth"; }
  [[nodiscard]] std::string attributes() const;
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
};

}  // namespace tercel
