#pragma once

#include <vector>

#include "engine/program.hpp"

namespace tercel::tasks {

/// Makes of a frame the tensors that a model's task would give it.
class Preprocessor {
 public:
  /// A model that is neither a detector nor a classifier needs the setting "std".
  explicit Preprocessor(const Model& model);

  std::vector<Tensor> inputs_for(const ImageView& image);

 private:
  Runner runner_;
};

}  // namespace tercel::tasks
