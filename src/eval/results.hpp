#pragma once

#include <iosfwd>

#include "eval/dataset.hpp"

namespace tercel::eval {

/// The predictions for each sample of a data set.
using Results = std::vector<std::vector<Prediction>>;

/// COCO's results format: a JSON list of objects with image_id, category_id, bbox and score.
Results read_results(const std::filesystem::path& file, const Dataset& dataset);
void write_results(std::ostream& out, const Results& results, const Dataset& dataset);

}  // namespace tercel::eval
