#include "eval/coco_metrics.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "eval/overlap.hpp"
#include "eval/precision_curve.hpp"

namespace tercel::eval {
namespace {

constexpr size_t kMostPredictions = 100;

enum AreaRange : uint8_t { All, Small, Medium, Large };

bool in_range(double area, size_t range) {
  constexpr std::array<std::pair<double, double>, 4> kRanges{
      {{0, 1e10}, {0, 32 * 32}, {32 * 32, 96 * 96}, {96 * 96, 1e10}}};
  return area >= kRanges[range].first && area <= kRanges[range].second;
}

bool counts_in(const Truth& truth, size_t range) { return !truth.crowd && in_range(truth.area, range); }

/// 0.50, 0.55... 0.95, rounded as NumPy's linspace rounds them.
double iou_threshold(size_t index) { return index == 9 ? 0.95 : static_cast<double>(index) * ((0.95 - 0.5) / 9) + 0.5; }

/// The free truth that overlaps most, the later of equals; one that counts is preferred to any that does not.
std::optional<size_t> best_match(std::span<const double> overlaps, std::span<const Truth> truths,
                                 const std::vector<bool>& taken, size_t range, double threshold) {
  std::optional<size_t> best;
  const auto merit = [&](size_t index) { return std::pair(counts_in(truths[index], range), overlaps[index]); };
  for (size_t index = 0; index < truths.size(); ++index) {
    if (overlaps[index] >= threshold && !taken[index] && (!best || merit(index) >= merit(*best))) best = index;
  }
  return best;
}

}  // namespace

struct CocoMetrics::Figure {
  const char* name;
  bool is_recall = false;
  AreaRange range = All;
  size_t most = kMostPredictions;
  std::optional<size_t> only_iou;
};

void CocoMetrics::add(int category, std::span<const Truth> truths, std::span<const Prediction> predictions) {
  Tally& tally = categories_.at(category);
  for (size_t range = 0; range < kAreas; ++range) {
    tally.truths[range] += std::ranges::count_if(truths, [&](const Truth& truth) { return counts_in(truth, range); });
  }

  std::vector<std::vector<bool>> taken(kAreas * kIous, std::vector<bool>(truths.size()));
  std::vector<double> overlaps(truths.size());
  for (size_t rank = 0; rank < std::min(predictions.size(), kMostPredictions); ++rank) {
    const Prediction& prediction = predictions[rank];
    std::ranges::transform(truths, overlaps.begin(),
                           [&](const Truth& truth) { return overlap(prediction.box, truth); });
    Outcome outcome{prediction.score, rank};
    for (size_t bit = 0; bit < kAreas * kIous; ++bit) {
      const size_t range = bit / kIous;
      const std::optional<size_t> match = best_match(overlaps, truths, taken[bit], range, iou_threshold(bit % kIous));
      outcome.hit[bit] = match.has_value();
      outcome.ignored[bit] = match ? !counts_in(truths[*match], range) : !in_range(prediction.box.area(), range);
      if (match) taken[bit][*match] = !truths[*match].crowd;
    }
    tally.outcomes.push_back(outcome);
  }
}

double CocoMetrics::measure(const Tally& tally, const Figure& figure) {
  if (tally.truths[figure.range] == 0) return NAN;
  std::vector<double> values;
  for (size_t iou = 0; iou < kIous; ++iou) {
    if (iou != figure.only_iou.value_or(iou)) continue;
    const size_t bit = figure.range * kIous + iou;
    std::vector<bool> hits;
    for (const Outcome& outcome : tally.outcomes) {
      if (outcome.rank < figure.most && !outcome.ignored[bit]) hits.push_back(outcome.hit[bit]);
    }
    const PrecisionCurve curve(hits, tally.truths[figure.range]);
    values.push_back(figure.is_recall ? curve.recall() : mean_of_known(curve.samples()));
  }
  return mean_of_known(values);
}

CocoMetrics::Summary CocoMetrics::summarise() {
  static const std::vector<Figure> figures{{.name = "map"},
                                           {.name = "ap50", .only_iou = 0},
                                           {.name = "ap75", .only_iou = 5},
                                           {"ap_small", false, Small},
                                           {"ap_medium", false, Medium},
                                           {"ap_large", false, Large},
                                           {"ar1", true, All, 1},
                                           {"ar10", true, All, 10},
                                           {"ar100", true, All},
                                           {"ar_small", true, Small},
                                           {"ar_medium", true, Medium},
                                           {"ar_large", true, Large}};
  for (Tally& tally : categories_) std::ranges::stable_sort(tally.outcomes, std::greater(), &Outcome::score);
  Summary summary;
  for (const Figure& figure : figures) {
    std::vector<double> values(categories_.size());
    std::ranges::transform(categories_, values.begin(), [&](const Tally& tally) { return measure(tally, figure); });
    if (summary.figures.empty()) summary.ap = values;
    summary.figures.emplace_back(figure.name, mean_of_known(values));
  }
  return summary;
}

double mean_of_known(std::span<const double> values) {
  double total = 0;
  double count = 0;
  for (const double value : values) {
    if (std::isnan(value)) continue;
    total += value;
    ++count;
  }
  return count > 0 ? total / count : NAN;
}

}  // namespace tercel::eval
