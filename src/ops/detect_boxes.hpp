#pragma once

#include "graph/operator.hpp"
#include "ops/box_math.hpp"

namespace tercel {

/// Decodes, thresholds and suppresses boxes. Each head has a Float32 input [anchors,rows,columns,fields].
///
/// Boxes are numbered through the heads in order, and row-major within one. Each class of a box whose score is above
/// the frame's threshold is a candidate. Candidates are taken by falling score, then rising box number, then rising
/// class, and kept unless suppressed by a kept one of the same class, until `capacity` are kept.
///
/// The outputs are Float32 [capacity,7], whose rows are FoundBox, and the Int32 [1] count. Later rows are undefined.
struct DetectBoxes {
  static constexpr bool kReadsFrame = true;
  std::vector<HeadCoding> heads;
  BoxSelection selection;

  static std::string_view name() { return "DetectBoxes"; }
  [[nodiscard]] std::string attributes() const;
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
};

}  // namespace tercel
