#pragma once

#include <array>
#include <bitset>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "eval/dataset.hpp"

namespace tercel::eval {

/// COCO's average precisions and recalls. A figure is NaN where no truth bears on it.
class CocoMetrics {
 public:
  explicit CocoMetrics(size_t categories) : categories_(categories) {}

  /// Takes one image's truths and predictions of one category, the predictions best first.
  void add(int category, std::span<const Truth> truths, std::span<const Prediction> predictions);

  struct Summary {
    std::vector<std::pair<std::string, double>> figures;  ///< The twelve, in COCO's order.
    std::vector<double> ap;                               ///< For each category.
  };
  [[nodiscard]] Summary summarise();

 private:
  static constexpr size_t kIous = 10;
  static constexpr size_t kAreas = 4;

  /// How a prediction fared, at bit area * kIous + iou.
  struct Outcome {
    double score = 0;
    size_t rank = 0;  ///< Within its image.
    std::bitset<kAreas * kIous> hit;
    std::bitset<kAreas * kIous> ignored;
  };
  struct Tally {
    std::vector<Outcome> outcomes;
    std::array<int64_t, kAreas> truths{};
  };
  struct Figure;

  static double measure(const Tally& tally, const Figure& figure);

  std::vector<Tally> categories_;
};

/// The mean of those that are not NaN.
double mean_of_known(std::span<const double> values);

}  // namespace tercel::eval
