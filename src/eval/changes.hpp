#pragma once

#include <vector>

#include "eval/dataset.hpp"

namespace tercel::eval {

/// An object that one detector finds and another does not.
struct Change {
  Prediction found;
  double other_score = 0;  ///< What the other gave the same object; zero if nothing.
};

/// The predictions of `one` from `threshold` up that have no counterpart as high in `other`. Counterparts have one
/// class and an IoU of a half or more, and the best scores choose theirs first.
std::vector<Change> only_in(std::vector<Prediction> one, std::vector<Prediction> other, double threshold);

}  // namespace tercel::eval
