#pragma once

#include "flow/recipe.hpp"
#include "ops/scene_math.hpp"
#include "train/random.hpp"

namespace tercel::train {

/// A background and up to fifteen objects, moving by anything from a fraction of a pixel to a third of the frame.
scene::Scene random_scene(Random& random, const flow::Size& size, int64_t textures);

}  // namespace tercel::train
