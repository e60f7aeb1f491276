#pragma once

#include "quantise/network.hpp"
#include "quantise/quantise.hpp"

namespace tercel::quantise {

/// A layer in eight bits. Weight (k, c) stands for levels[k][c] * steps[k] / grid.steps[c].
struct IntegerLayer {
  Grid grid;      ///< Of the input.
  Tensor levels;  ///< Int8 from -127 to 127, in the shape of Layer::weights.
  std::vector<float> steps;
  std::vector<float> bias;  ///< Corrected for the mean error. Empty where the layer's is.
};

/// Rounds each layer's weights for the least error in its results on the calibration data.
std::vector<IntegerLayer> round_weights(const Network& network, std::vector<Grid> grids, const Calibration& calibration,
                                        int threads);

}  // namespace tercel::quantise
