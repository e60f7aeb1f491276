#pragma once

#include "train/learner.hpp"

namespace tercel::train {

/// Scores weights on a split, without compiling the model again for each.
class Validator {
 public:
  Validator(const Lesson& lesson, Split split, const Target& target);

  /// `state` starts with the parameters' values.
  Score operator()(std::span<const Tensor> state);

 private:
  const Task& task_;
  Split split_;
  size_t parameters_;
  std::vector<Tensor> batch_;
  Runner runner_;
};

}  // namespace tercel::train
