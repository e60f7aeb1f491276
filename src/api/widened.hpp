#pragma once

#include "model/model.hpp"

namespace tercel {

/// The model with float32 wherever it has 16-bit floats, but for its inputs and outputs, which keep their types.
Model widened(Model model);

}  // namespace tercel
