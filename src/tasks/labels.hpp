#pragma once

#include <string>
#include <vector>

#include "model/model.hpp"

namespace tercel::tasks {

inline constexpr int64_t kCocoClasses = 80;

/// The names in the setting "labels", one per line, or else in the exporter's metadata. Empty if there are neither.
std::vector<std::string> stated_labels(const Model& model);

/// A name for each of `classes` classes: the stated ones, else COCO's for 80 or 91 classes, else their numbers.
std::vector<std::string> labels_for(const Model& model, int64_t classes);

/// For each of COCO's 80 classes, the id that its annotations use.
std::vector<int> coco_category_ids();

}  // namespace tercel::tasks
