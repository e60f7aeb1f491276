#pragma once

#include <algorithm>
#include <cmath>

namespace tercel::tasks {

/// Evenly spaced values, among which a categorical pilot chooses.
struct Bins {
  int count = 0;
  float least = 0;  ///< The first bin's value.
  float most = 0;   ///< The last one's.

  /// The nearest, with ties to even as in Donkey Car.
  [[nodiscard]] int bin_of(float value) const {
    return static_cast<int>(std::nearbyint((std::clamp(value, least, most) - double{least}) / step()));
  }
  [[nodiscard]] float value_of(int bin) const { return static_cast<float>(least + bin * step()); }
  [[nodiscard]] double step() const { return (double{most} - least) / (count - 1); }
};

/// Donkey Car divides the throttle's range by the number of bins, so the last lies one step short of its end.
constexpr Bins throttle_bins(int count, float range) {
  return {count, 0, range * static_cast<float>(count - 1) / static_cast<float>(count)};
}

/// MODEL_CATEGORICAL_MAX_THROTTLE_RANGE in Donkey Car's templates.
inline constexpr float kThrottleRange = 0.8F;

inline constexpr Bins kSteeringBins{15, -1, 1};
inline constexpr Bins kThrottleBins = throttle_bins(20, kThrottleRange);

}  // namespace tercel::tasks
