#pragma once

#include "quantise/network.hpp"
#include "quantise/quantise.hpp"

namespace tercel::quantise {

/// The grid of each layer's input, then of each residual. Every channel has its own, which equalises the channels
/// whatever the activation before them. A channel keeps its grid through Concat, Slice, pooling and upsampling, so
/// those can work on bytes.
std::vector<Grid> choose_grids(const Network& network, const Calibration& calibration, int threads);

}  // namespace tercel::quantise
