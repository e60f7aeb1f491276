#include "eval/bit_budget.hpp"

#include <algorithm>
#include <cmath>

namespace tercel::eval {

std::vector<int> share_out_bits(std::span<const LayerNeed> layers, int uniform, int least, int most) {
  std::vector<int> bits(layers.size(), least);
  const auto squared_error = [&](size_t layer) {
    return std::pow(std::ldexp(layers[layer].error, uniform - bits[layer]), 2);
  };
  const auto gain = [&](size_t layer) {
    return bits[layer] < most ? squared_error(layer) / static_cast<double>(layers[layer].multiplications) : -1;
  };
  double allowed = 0;
  for (const LayerNeed& layer : layers) allowed += layer.error * layer.error;
  // The next bit goes where it removes the most error for its cost.
  while (true) {
    double total = 0;
    size_t best = 0;
    for (size_t layer = 0; layer < layers.size(); ++layer) {
      total += squared_error(layer);
      if (gain(layer) > gain(best)) best = layer;
    }
    if (total <= allowed || gain(best) < 0) return bits;
    ++bits[best];
  }
}

}  // namespace tercel::eval
