#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

namespace tercel::perception {

/// Percentiles of any number of times, in fixed memory. They are never too low, and at most 2% too high.
class Histogram {
 public:
  void add(double milliseconds) {
    const double place = std::ceil(std::log(std::max(milliseconds, kLeast) / kLeast) / std::log(kStep));
    ++counts_[static_cast<size_t>(std::min<double>(place, kBuckets - 1))];
    ++total_;
    max_ = std::max(max_, milliseconds);
  }

  /// A time that at least this share did not exceed.
  [[nodiscard]] double percentile(double share) const {
    auto wanted = static_cast<int64_t>(std::ceil(share * static_cast<double>(total_)));
    for (size_t bucket = 0; bucket + 1 < kBuckets; ++bucket) {
      if ((wanted -= counts_[bucket]) <= 0) return std::min(max_, kLeast * std::pow(kStep, bucket));
    }
    return max_;
  }
  [[nodiscard]] double max() const { return max_; }

 private:
  static constexpr double kLeast = 1e-3;
  static constexpr double kStep = 1.02;
  static constexpr size_t kBuckets = 1024;  // Up to ten minutes.

  std::array<int64_t, kBuckets> counts_{};
  int64_t total_ = 0;
  double max_ = 0;
};

}  // namespace tercel::perception
