#include "eval/detection_score.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "eval/overlap.hpp"
#include "eval/precision_curve.hpp"

namespace tercel::eval {
namespace {

using Ranking = DetectionScore::Ranking;
using report::Plot;

constexpr double kMatchingIou = 0.5;

/// The eligible truth that overlaps most, if by enough.
template <typename Eligible>
std::optional<size_t> closest(const Prediction& prediction, std::span<const Truth> truths, Eligible eligible) {
  std::optional<size_t> best;
  double most = 0;
  for (size_t index = 0; index < truths.size(); ++index) {
    const double share = eligible(index) ? overlap(prediction.box, truths[index]) : 0;
    if (share >= kMatchingIou && share > most) std::tie(best, most) = std::pair(index, share);
  }
  return best;
}

bool in_crowd(const Prediction& prediction, std::span<const Truth> truths) {
  const auto is_crowd = [&](size_t index) {
    return truths[index].crowd && truths[index].category == prediction.category;
  };
  return closest(prediction, truths, is_crowd).has_value();
}

/// A prediction hits its closest truth, unless a better prediction has.
void rank(std::span<const Truth> truths, std::span<const Prediction> predictions, Ranking& ranking) {
  ranking.truths += std::ranges::count(truths, false, &Truth::crowd);
  std::vector<bool> taken(truths.size());
  for (const Prediction& prediction : predictions) {
    const std::optional<size_t> match = closest(prediction, truths, [&](size_t index) { return !truths[index].crowd; });
    const bool hit = match && !taken[*match];
    if (hit) taken[*match] = true;
    if (hit || !in_crowd(prediction, truths)) ranking.entries.push_back({prediction.score, hit});
  }
}

void admit(const Ranking::Entry& entry, Counts& counts) {
  ++(entry.hit ? counts.true_positives : counts.false_positives);
  if (entry.hit) --counts.false_negatives;
}

Counts counts_above(const Ranking& ranking, double threshold) {
  Counts counts{.false_negatives = ranking.truths};
  for (const Ranking::Entry& entry : ranking.entries) {
    if (entry.score <= threshold) break;
    admit(entry, counts);
  }
  return counts;
}

/// The best F1, and a threshold that gives it: midway between the last score admitted and the next.
std::pair<double, double> best_f1(const Ranking& ranking) {
  std::pair<double, double> best{ranking.truths > 0 ? 0 : NAN, NAN};
  Counts counts{.false_negatives = ranking.truths};
  for (size_t index = 0; index < ranking.entries.size(); ++index) {
    admit(ranking.entries[index], counts);
    const double score = ranking.entries[index].score;
    const double next = index + 1 < ranking.entries.size() ? ranking.entries[index + 1].score : 0;
    if (next < score && counts.f1() > best.first) best = {counts.f1(), (score + next) / 2};
  }
  return best;
}

PrecisionCurve curve_of(const Ranking& ranking) {
  std::vector<bool> hits(ranking.entries.size());
  std::transform(ranking.entries.begin(), ranking.entries.end(), hits.begin(),
                 [](const auto& entry) { return entry.hit; });
  return {hits, ranking.truths};
}

Plot precision_against_recall(const std::vector<Ranking>& rankings, const std::vector<std::string>& names) {
  Plot plot{"precision_against_recall", "recall, at an IoU of 0.5", "precision"};
  for (size_t category = 0; category < rankings.size(); ++category) {
    if (rankings[category].truths == 0) continue;
    Plot::Curve& curve = plot.curves.emplace_back(Plot::Curve{.name = names[category], .background = true});
    for (const double precision : curve_of(rankings[category]).samples()) {
      curve.points.emplace_back(static_cast<double>(curve.points.size()) / (PrecisionCurve::kSamples - 1), precision);
    }
  }
  if (plot.curves.empty()) return plot;
  Plot::Curve mean{"mean of the classes", plot.curves.front().points};
  for (size_t sample = 0; sample < mean.points.size(); ++sample) {
    double total = 0;
    for (const Plot::Curve& curve : plot.curves) total += curve.points[sample].second;
    mean.points[sample].second = total / static_cast<double>(plot.curves.size());
  }
  plot.curves.push_back(mean);
  return plot;
}

Plot quality_against_threshold(const Ranking& ranking) {
  Plot plot{"quality_against_threshold", "threshold", "all classes together", {{"precision"}, {"recall"}, {"f1"}}};
  for (int percent = 1; percent < 100; ++percent) {
    const Counts counts = counts_above(ranking, percent / 100.0);
    auto curve = plot.curves.begin();
    for (const double value : {counts.precision(), counts.recall(), counts.f1()}) {
      if (!std::isnan(value)) curve->points.emplace_back(percent / 100.0, value);
      ++curve;
    }
  }
  return plot;
}

template <typename Item>
std::span<const Item> of_category(const std::vector<Item>& sorted, int category) {
  const auto [first, last] = std::ranges::equal_range(sorted, category, {}, &Item::category);
  return {first, last};
}

}  // namespace

DetectionScore::DetectionScore(const std::vector<Category>& categories, double threshold)
    : threshold_(threshold), coco_(categories.size()), rankings_(categories.size()) {
  for (const Category& category : categories) names_.push_back(category.name);
}

void DetectionScore::add(std::vector<Truth> truths, std::vector<Prediction> predictions) {
  ++images_;
  std::ranges::stable_sort(predictions, std::greater(), &Prediction::score);
  add_confusions(truths, predictions);

  std::ranges::stable_sort(truths, {}, &Truth::category);
  std::ranges::stable_sort(predictions, {}, &Prediction::category);
  for (int category = 0; category < std::ssize(names_); ++category) {
    const std::span<const Truth> own_truths = of_category(truths, category);
    const std::span<const Prediction> own_predictions = of_category(predictions, category);
    if (own_truths.empty() && own_predictions.empty()) continue;
    coco_.add(category, own_truths, own_predictions);
    rank(own_truths, own_predictions, rankings_[category]);
  }
}

void DetectionScore::add_confusions(std::span<const Truth> truths, std::span<const Prediction> predictions) {
  const int background = static_cast<int>(names_.size());
  std::vector<bool> taken(truths.size());
  const auto pair_up = [&](const Prediction& prediction, bool same_category) {
    const std::optional<size_t> match = closest(prediction, truths, [&](size_t index) {
      return !taken[index] && !truths[index].crowd && (truths[index].category == prediction.category) == same_category;
    });
    if (!match) return false;
    taken[*match] = true;
    ++confusion_[{truths[*match].category, prediction.category}];
    return true;
  };

  // An object counts as confused only if nothing of its own category finds it.
  std::vector<Prediction> unpaired;
  for (const Prediction& prediction : predictions) {
    if (prediction.score > threshold_ && !pair_up(prediction, true)) unpaired.push_back(prediction);
  }
  for (const Prediction& prediction : unpaired) {
    if (!in_crowd(prediction, truths) && !pair_up(prediction, false)) ++confusion_[{background, prediction.category}];
  }
  for (size_t index = 0; index < truths.size(); ++index) {
    if (!taken[index] && !truths[index].crowd) ++confusion_[{truths[index].category, background}];
  }
}

report::Document DetectionScore::summarise() {
  const CocoMetrics::Summary coco = coco_.summarise();
  report::Table classes{"classes", {"label", "truths", "ap", "voc_ap50", "best_f1", "best_threshold"}};
  classes.columns.insert(classes.columns.end(), Counts::kColumns.begin(), Counts::kColumns.end());
  std::vector<double> voc;
  Ranking together;
  for (size_t category = 0; category < rankings_.size(); ++category) {
    Ranking& ranking = rankings_[category];
    std::ranges::stable_sort(ranking.entries, std::greater(), &Ranking::Entry::score);
    together.entries.insert(together.entries.end(), ranking.entries.begin(), ranking.entries.end());
    together.truths += ranking.truths;
    voc.push_back(curve_of(ranking).area());

    const auto [f1, threshold] = best_f1(ranking);
    classes.rows.push_back({names_[category], ranking.truths, coco.ap[category], voc.back(), f1, threshold});
    std::ranges::copy(counts_above(ranking, threshold_).cells(), std::back_inserter(classes.rows.back()));
  }
  std::ranges::stable_sort(together.entries, std::greater(), &Ranking::Entry::score);

  report::Document document{
      .figures = {coco.figures.begin(), coco.figures.end()},
      .tables = {classes, confusion_table(confusion_, names_)},
      .plots = {precision_against_recall(rankings_, names_), quality_against_threshold(together)}};
  const auto [f1, threshold] = best_f1(together);
  document.figures.insert(
      document.figures.end(),
      {{"voc_ap50", mean_of_known(voc)}, {"best_f1", f1}, {"best_threshold", threshold}, {"threshold", threshold_}});
  const std::vector<report::Cell> counts = counts_above(together, threshold_).cells();
  for (size_t index = 0; index < counts.size(); ++index)
    document.figures.emplace_back(Counts::kColumns[index], counts[index]);
  document.figures.emplace_back("images", images_);
  return document;
}

}  // namespace tercel::eval
