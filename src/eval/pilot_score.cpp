#include "eval/pilot_score.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "data/tub.hpp"
#include "tasks/steering_bins.hpp"

namespace tercel::eval {
namespace {

struct Answer {
  Controls truth;
  Controls given;
};
using Answers = std::span<const Answer>;

template <typename Measure>
double mean_of(Answers answers, Measure measure) {
  double sum = 0;
  for (const Answer& answer : answers) sum += measure(answer.truth, answer.given);
  return sum / static_cast<double>(answers.size());
}

double steering_mse(Answers answers) {
  return mean_of(answers, [](Controls truth, Controls given) { return std::pow(given.steering - truth.steering, 2); });
}

/// As a share of that of always giving the mean steering.
double relative_mse(Answers answers) {
  const double mean = mean_of(answers, [](Controls truth, Controls) { return truth.steering; });
  const double variance =
      mean_of(answers, [&](Controls truth, Controls) { return std::pow(truth.steering - mean, 2); });
  return variance > 0 ? steering_mse(answers) / variance : NAN;
}

/// Training holds out the end of a tub, so its last part tells the most.
report::Table fifths_of(Answers answers) {
  constexpr size_t kParts = 5;
  report::Table table{"fifths", {"fifth", "frames", "steering_mse", "relative_steering_mse"}};
  for (size_t part = 0; part < kParts; ++part) {
    const size_t first = part * answers.size() / kParts;
    const Answers own = answers.subspan(first, (part + 1) * answers.size() / kParts - first);
    table.rows.push_back({static_cast<int64_t>(part + 1), std::ssize(own), steering_mse(own), relative_mse(own)});
  }
  return table;
}

report::Plot plot_of(Answers answers) {
  constexpr size_t kPoints = 500;
  const auto last = static_cast<double>(answers.size() - 1);
  report::Plot plot{"steering_by_frame", "frame", "steering", {{"driver"}, {"pilot"}}, {0, last}, {-1, 1}};
  for (size_t i = 0; i < answers.size(); i += answers.size() / kPoints + 1) {
    plot.curves[0].points.emplace_back(i, answers[i].truth.steering);
    plot.curves[1].points.emplace_back(i, answers[i].given.steering);
  }
  return plot;
}

}  // namespace

report::Document score_pilot(Pilot& pilot, const std::filesystem::path& folder, size_t limit,
                             const OnProgress& progress) {
  data::Tub tub = data::read_tub(folder);
  thin_out(tub.records, limit);
  std::vector<Answer> answers;
  for (const data::TubRecord& record : tub.records) {
    const media::Image image = media::read_image(record.image);
    answers.push_back({{record.steering, record.throttle}, pilot.infer(image.view())});
    progress(std::ssize(tub.records));
  }
  const auto distance = [](Controls truth, Controls given) { return std::abs(given.steering - truth.steering); };
  const auto same_bin = [](Controls truth, Controls given) {
    return tasks::kSteeringBins.bin_of(truth.steering) == tasks::kSteeringBins.bin_of(given.steering) ? 1 : 0;
  };
  const auto throttle_square = [](Controls truth, Controls given) {
    return std::pow(given.throttle - truth.throttle, 2);
  };
  return {.figures = {{"steering_rmse", std::sqrt(steering_mse(answers))},
                      {"steering_mse", steering_mse(answers)},
                      {"relative_steering_mse", relative_mse(answers)},
                      {"steering_mae", mean_of(answers, distance)},
                      {"accuracy", mean_of(answers, same_bin)},
                      {"throttle_mse", mean_of(answers, throttle_square)},
                      {"frames", std::ssize(answers)},
                      {"deleted", tub.deleted},
                      {"torn", tub.torn},
                      {"missing", tub.missing},
                      {"unlabelled", tub.unlabelled}},
          .tables = {fifths_of(answers)},
          .plots = {plot_of(answers)}};
}

std::vector<media::Image> tub_examples(const std::filesystem::path& folder, size_t count) {
  std::vector<data::TubRecord> records = data::read_tub(folder).records;
  thin_out(records, count);
  std::vector<media::Image> images(records.size());
  std::ranges::transform(records, images.begin(), media::read_image, &data::TubRecord::image);
  return images;
}

}  // namespace tercel::eval
