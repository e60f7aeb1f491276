#pragma once

#include "flow/recipe.hpp"

namespace tercel::flow {

/// A flow model for frames of one size, cut where it first treats them differently.
struct Stages {
  Model::Body features;  ///< From the frame to what the model makes of either frame alone.
  Model::Body matching;  ///< From the first frame's features and the second's to the flow [H,W,2].
};

Stages cut_into_stages(const Model& model, const Recipe& recipe, const Size& frame);

}  // namespace tercel::flow
