#pragma once

#include <span>

#include "tercel/tensor.hpp"

namespace tercel {

/// ‖actual - expected‖ / ‖expected‖ of the worst tensor. It is infinite where a type or a shape differs, or where a NaN
/// or an infinity is out of place.
double worst_error(std::span<const Tensor> actual, std::span<const Tensor> expected);

}  // namespace tercel
