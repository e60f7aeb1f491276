#pragma once

#include <cmath>
#include <cstdint>

namespace tercel::train {

/// SplitMix64. Unlike the standard distributions, it gives the same numbers with every compiler.
class Random {
 public:
  enum class Use : uint8_t { Weights, Order, Augmentation, Dropout, Textures, Scenes };

  /// The numbers for one `item`, such as a step or an example, owe nothing to those drawn before.
  Random(uint64_t seed, Use use, uint64_t item = 0) : state_(seed) {
    state_ = next() + static_cast<uint64_t>(use);
    state_ = next() + item;
    state_ = next();
  }

  uint64_t next() {
    uint64_t bits = state_ += 0x9E3779B97F4A7C15;
    bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EB;
    return bits ^ (bits >> 31U);
  }

  int64_t below(int64_t count) { return static_cast<int64_t>(next() % static_cast<uint64_t>(count)); }
  float uniform(float low, float high) { return low + (high - low) * static_cast<float>(next() >> 40U) * 0x1p-24F; }
  float around_zero(float most) { return uniform(-most, most); }
  /// Each ratio is as likely.
  float scale(float low, float high) { return low * std::pow(high / low, uniform(0, 1)); }
  /// Nearly normal.
  float normal(float deviation) { return deviation * (around_zero(1) + around_zero(1) + around_zero(1)); }
  bool chance(float share) { return uniform(0, 1) < share; }

 private:
  uint64_t state_;
};

}  // namespace tercel::train
