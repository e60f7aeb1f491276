#pragma once

#include <span>

#include "flow/dataset.hpp"
#include "flow/recipe.hpp"
#include "train/random.hpp"

namespace tercel::train {

/// A pair as it is trained on, channels last.
struct Cutout {
  flow::Size size;
  std::span<uint8_t> first;  ///< RGB.
  std::span<uint8_t> second;
  std::span<float> truth;  ///< u, v and 1, or zeros where unknown.
};

/// Cuts from the middle or, with `augmentation`, from anywhere: turned, scaled, mirrored and recoloured, with the
/// second frame shifted a little. The flow changes to match.
void cut_out(const flow::Example& example, Random* augmentation, const Cutout& cutout);

}  // namespace tercel::train
