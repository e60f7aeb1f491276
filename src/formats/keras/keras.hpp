#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "model/model.hpp"

namespace tercel {

/// Reads a whole model that Keras 1, 2 or 3 saved as HDF5 or as a .keras archive. Inputs and outputs keep Keras's
/// layout. A Lambda layer's code is never run: `lambdas` must replace it, as in "NAME=SCALE,OFFSET;NAME=1/255,0".
Model read_keras(std::span<const std::byte> bytes, std::string_view lambdas);

}  // namespace tercel
