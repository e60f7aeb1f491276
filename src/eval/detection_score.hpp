#pragma once

#include <span>
#include <vector>

#include "eval/coco_metrics.hpp"
#include "eval/confusion.hpp"
#include "eval/dataset.hpp"

namespace tercel::eval {

/// Scores a detector, image by image. It keeps a few numbers for each prediction, and nothing of the images.
class DetectionScore {
 public:
  /// Counts, precision, recall, F1 and the confusion are of the predictions above `threshold`.
  DetectionScore(const std::vector<Category>& categories, double threshold);

  void add(std::vector<Truth> truths, std::vector<Prediction> predictions);
  [[nodiscard]] report::Document summarise();

  /// A category's predictions by PASCAL VOC's rule, at an IoU of 0.5.
  struct Ranking {
    struct Entry {
      double score = 0;
      bool hit = false;
    };
    std::vector<Entry> entries;
    int64_t truths = 0;
  };

 private:
  void add_confusions(std::span<const Truth> truths, std::span<const Prediction> predictions);

  std::vector<std::string> names_;
  double threshold_;
  int64_t images_ = 0;
  CocoMetrics coco_;
  std::vector<Ranking> rankings_;
  Confusion confusion_;
};

}  // namespace tercel::eval
