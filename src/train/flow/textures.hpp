#pragma once

#include <numbers>

#include "tercel/tensor.hpp"
#include "train/random.hpp"

namespace tercel::train {

inline constexpr float kTurn = 2 * std::numbers::pi_v<float>;

/// `count` textures for scene::Textures: heaps of shapes, clouds, veins and weaves, with detail at every scale.
Tensor make_textures(int64_t count, uint64_t seed);

}  // namespace tercel::train
