#pragma once

// The layers and lowering for weights that are not constants, and for gradients.

#include "backends/cpu/layers/layer.hpp"

namespace tercel::cpu {

extern const LayerKind kVariableConvLayer, kConvTransposeLayer, kGatedConvTransposeLayer, kWeightGradientLayer,
    kMaxPoolGradientLayer, kDropoutLayer, kUpdateLayer;

/// Whether a transposed convolution of images crops nothing from its windows.
bool keeps_whole_windows(const Window& window);

/// Run it after the rules for constant weights.
void lower_variable_weights(Graph& graph);

}  // namespace tercel::cpu
