#pragma once

#include <cstddef>
#include <span>

#include "formats/read_model.hpp"

namespace tercel {

/// Reads a whole model that Keras 1, 2 or 3 saved as HDF5 or as a .keras archive. Inputs and outputs keep Keras's
/// layout. A Lambda layer's code is never run: the setting "lambda.NAME" must replace it with "SCALE,OFFSET".
Model read_keras(std::span<const std::byte> bytes, const Settings& settings);

}  // namespace tercel
