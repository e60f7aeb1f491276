#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace tercel::quantise {

/// The squared error of the network's answer, relative to its variance, with only some of the layers quantised.
using Trial = std::function<double(const std::vector<bool>& chosen)>;

struct LayerCost {
  int64_t multiplications = 0;
  int64_t time = 0;  ///< In any unit.
};

/// Which layers to quantise: all but those whose share of the error is far above their share of the time, as long as
/// those have no more than `allowance` multiplications together. It makes at most `trials` trials.
std::vector<bool> choose_layers(std::span<const LayerCost> costs, int64_t allowance, int trials, const Trial& trial);

}  // namespace tercel::quantise
