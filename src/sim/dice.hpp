#pragma once

#include <cmath>
#include <cstdint>
#include <random>

namespace tercel::sim {

/// Random numbers that are the same with every standard library, which its distributions are not.
class Dice {
 public:
  /// One seed gives unrelated numbers for each use, so no track that a pilot is tested on was ever recorded.
  enum class Use : uint8_t { Texture, Recording, Test };

  Dice(Use use, uint32_t seed) : generator_(uint64_t{static_cast<uint8_t>(use)} << 32 | seed) {}

  double between(double least, double most) {
    return std::lerp(least, most, static_cast<double>(generator_() >> 11) * 0x1p-53);
  }
  double around_zero(double most) { return between(-most, most); }

 private:
  std::mt19937_64 generator_;
};

}  // namespace tercel::sim
