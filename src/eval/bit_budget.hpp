#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tercel::eval {

struct LayerNeed {
  int64_t multiplications = 0;
  double error = 0;  ///< Of the network's outputs, with this layer alone in the uniform format.
};

/// Fraction bits for each layer that give about the error of `uniform` bits in all of them, for fewer bits per
/// multiplication. A bit halves a layer's error, and the layers' squared errors add up.
std::vector<int> share_out_bits(std::span<const LayerNeed> layers, int uniform, int least, int most);

}  // namespace tercel::eval
