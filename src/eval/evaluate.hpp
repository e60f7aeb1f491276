#pragma once

#include <functional>

#include "eval/dataset.hpp"
#include "eval/results.hpp"
#include "media/image.hpp"
#include "report/document.hpp"
#include "tercel/classifier.hpp"
#include "tercel/detector.hpp"

namespace tercel::eval {

/// Called after each image, with the number of them.
using OnProgress = std::function<void(int64_t total)>;

/// Keeps `limit` items, evenly spaced, or all for a limit of zero.
template <typename Item>
void thin_out(std::vector<Item>& items, size_t limit) {
  if (limit == 0 || limit >= items.size()) return;
  for (size_t kept = 0; kept < limit; ++kept) std::swap(items[kept], items[kept * items.size() / limit]);
  items.resize(limit);
}

/// Runs a detector, whose classes are `labels`, on every image. Truths in fractions become pixels on the way.
Results detect_all(Detector& detector, const std::vector<std::string>& labels, float threshold, float iou,
                   Dataset& dataset, const OnProgress& progress);

/// Reads the images if it takes that to know their sizes. See DetectionScore for `threshold`.
report::Document score_detections(const Results& results, Dataset& dataset, double threshold);

/// `dataset` is in the IDX format, or has a folder for each class.
report::Document score_classifier(Classifier& classifier, const std::vector<std::string>& labels,
                                  const std::filesystem::path& dataset, size_t limit, const OnProgress& progress);

/// Up to `count` images of such a data set.
std::vector<media::Image> class_examples(const std::filesystem::path& dataset, size_t count);
std::vector<media::Image> examples_of(std::vector<Sample> samples, size_t count);

}  // namespace tercel::eval
