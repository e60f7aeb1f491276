#pragma once

#include "graph/operator.hpp"
#include "ops/image_math.hpp"

namespace tercel {

/// No inputs: makes the Float32 tensor [1,channels,height,width] from the frame's pixels.
struct ImageToTensor {
  static constexpr bool kReadsFrame = true;
  ImageConversion conversion;

  static std::string_view name() { return "ImageToTensor"; }
  [[nodiscard]] std::string attributes() const;
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
};

}  // namespace tercel
