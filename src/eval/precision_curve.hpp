#pragma once

#include <cstdint>
#include <vector>

namespace tercel::eval {

/// Precision against recall, where a recall's precision is the best at that recall or any higher one.
class PrecisionCurve {
 public:
  static constexpr int kSamples = 101;

  /// `hits` tells for each prediction, best first, whether it is right.
  PrecisionCurve(const std::vector<bool>& hits, int64_t truths);

  [[nodiscard]] double recall() const;
  /// At the recalls 0, 0.01... 1. Their mean is COCO's average precision.
  [[nodiscard]] std::vector<double> samples() const;
  /// PASCAL VOC's average precision, as it is since 2010.
  [[nodiscard]] double area() const;

 private:
  std::vector<double> precision_;  // At each hit.
  double truths_;
};

}  // namespace tercel::eval
