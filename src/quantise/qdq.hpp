#pragma once

#include "quantise/network.hpp"
#include "quantise/weights.hpp"

namespace tercel::quantise {

/// The body with the `chosen` layers in eight bits, as standard ONNX:
///
///     Conv(Dequantize(Quantize(x, steps)), Dequantize(levels) / steps)
///
/// An Add of the same x reads the dequantised one, so that x need not also be stored as floats. So does an Add of
/// one of the network's residuals, on its grid in `residuals`.
Model::Body with_qdq(const Model::Body& body, const Network& network, std::span<const IntegerLayer> integers,
                     std::span<const Grid> residuals, const std::vector<bool>& chosen);

}  // namespace tercel::quantise
