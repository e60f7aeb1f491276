#include "flow/score.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numbers>

#include "base/fail.hpp"
#include "flow/colours.hpp"

namespace tercel::flow {
namespace {

struct Errors {
  static constexpr std::array kNames{"epe",      "angular_error", "over_1px", "over_2px",
                                     "over_3px", "over_4px",      "over_5px", "fl_all"};
  static constexpr size_t kMeansOfPairs = 2;  ///< The rates that follow are pooled over all pixels, as KITTI's are.

  std::array<double, kNames.size()> sums{};
  double pixels = 0;

  Errors() = default;
  Errors(const FlowField& estimate, const FlowField& truth) {
    for (size_t i = 0; i < truth.uv.size(); i += 2) {
      if (std::isnan(truth.uv[i])) continue;
      const auto [u, v, true_u, true_v] =
          std::array<double, 4>{estimate.uv[i], estimate.uv[i + 1], truth.uv[i], truth.uv[i + 1]};
      const double error = std::sqrt((u - true_u) * (u - true_u) + (v - true_v) * (v - true_v));
      if (!std::isfinite(error)) fail("the model gave a flow that is not a number");
      const double true_square = true_u * true_u + true_v * true_v;
      const double cosine = (u * true_u + v * true_v + 1) / std::sqrt((u * u + v * v + 1) * (true_square + 1));
      sums[0] += error;
      sums[1] += std::acos(std::min(cosine, 1.0)) * 180 / std::numbers::pi;
      for (size_t limit = 1; limit <= 5; ++limit) sums[1 + limit] += error > static_cast<double>(limit) ? 1 : 0;
      sums.back() += error > 3 && error > 0.05 * std::sqrt(true_square) ? 1 : 0;
      ++pixels;
    }
  }
};

/// The truth, the estimate and the error, side by side and reduced.
media::Image error_map(const FlowField& estimate, const FlowField& truth) {
  constexpr int kMostWidth = 400;
  constexpr float kWhite = 5;
  const int step = (truth.width + kMostWidth - 1) / kMostWidth;
  const int width = (truth.width + step - 1) / step;
  const float reach = typical_reach(truth);
  std::array painted{paint(truth, reach), paint(estimate, reach)};
  media::Image map(int64_t{3} * width, (truth.height + step - 1) / step);
  for (int y = 0; y < truth.height; y += step) {
    for (int x = 0; x < truth.width; x += step) {
      const auto at = [&](int panel) { return map.row(y / step) + ptrdiff_t{3} * (panel * width + x / step); };
      for (const int panel : {0, 1}) std::copy_n(painted[panel].row(y) + ptrdiff_t{3} * x, 3, at(panel));
      const size_t i = 2 * (static_cast<size_t>(y) * truth.width + x);
      const float error = std::hypot(estimate.uv[i] - truth.uv[i], estimate.uv[i + 1] - truth.uv[i + 1]);
      if (std::isnan(error))
        *at(2) = 96;
      else
        std::fill_n(at(2), 3, static_cast<uint8_t>(255 * std::sqrt(std::min(error / kWhite, 1.0F))));
    }
  }
  return map;
}

}  // namespace

report::Document score(FlowEstimator& estimator, std::span<const Pair> pairs, const eval::OnProgress& progress) {
  constexpr size_t kMaps = 8;
  report::Table each{"pairs", {"pair"}};
  each.columns.append_range(Errors::kNames);
  std::multimap<double, report::Picture, std::greater<>> worst;
  Errors all;
  for (const Pair& pair : pairs) {
    const Example example = read_example(pair);
    const FlowField estimate = estimator.infer(example.first.view(), example.second.view());
    const Errors errors = within(pair.name, [&] { return Errors(estimate, example.truth); });
    require(errors.pixels > 0, "{}: none of its vectors is known", pair.truth.string());
    std::vector<report::Cell>& row = each.rows.emplace_back(std::vector<report::Cell>{pair.name});
    for (size_t i = 0; i < errors.sums.size(); ++i) {
      row.emplace_back(errors.sums[i] / errors.pixels);
      all.sums[i] += errors.sums[i] / (i < Errors::kMeansOfPairs ? errors.pixels : 1);
    }
    all.pixels += errors.pixels;
    if (const double epe = errors.sums[0] / errors.pixels; worst.size() < kMaps || epe > worst.rbegin()->first) {
      worst.emplace(
          epe,
          report::Picture{
              fmt::format("{}: the truth, the estimate, and the error, which is white from 5 px and blue where unknown",
                          pair.name),
              encode_png(error_map(estimate, example.truth))});
      if (worst.size() > kMaps) worst.erase(std::prev(worst.end()));
    }
    progress(std::ssize(pairs));
  }

  report::Document document{.tables = {each}};
  for (size_t i = 0; i < all.sums.size(); ++i) {
    document.figures.emplace_back(
        Errors::kNames[i], all.sums[i] / (i < Errors::kMeansOfPairs ? static_cast<double>(pairs.size()) : all.pixels));
  }
  document.figures.emplace_back("images", std::ssize(pairs));
  for (auto& [epe, picture] : worst) document.pictures.push_back(std::move(picture));
  return document;
}

}  // namespace tercel::flow
