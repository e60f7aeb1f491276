#include "eval/precision_curve.hpp"

#include <algorithm>
#include <numeric>

namespace tercel::eval {

PrecisionCurve::PrecisionCurve(const std::vector<bool>& hits, int64_t truths) : truths_(static_cast<double>(truths)) {
  for (size_t rank = 0; rank < hits.size(); ++rank) {
    if (hits[rank]) precision_.push_back(static_cast<double>(precision_.size() + 1) / static_cast<double>(rank + 1));
  }
  std::inclusive_scan(precision_.rbegin(), precision_.rend(), precision_.rbegin(),
                      [](double a, double b) { return std::max(a, b); });
}

double PrecisionCurve::recall() const { return static_cast<double>(precision_.size()) / truths_; }

std::vector<double> PrecisionCurve::samples() const {
  std::vector<double> samples(kSamples);
  size_t hit = 0;
  for (int sample = 0; sample < kSamples; ++sample) {
    // sample * 0.01 is not always the nearest double to the fraction, and it is what COCO compares with.
    while (hit < precision_.size() && static_cast<double>(hit + 1) / truths_ < sample * 0.01) ++hit;
    if (hit < precision_.size()) samples[sample] = precision_[hit];
  }
  return samples;
}

double PrecisionCurve::area() const { return std::accumulate(precision_.begin(), precision_.end(), 0.0) / truths_; }

}  // namespace tercel::eval
