#include "sim/bit_sweep.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>

#include "sim/drive_report.hpp"

namespace tercel::sim {
namespace {

using report::Cell;
using report::Plot;
using report::Table;

/// A mean deviation within the first of fp32's is near it, and within the second as good.
constexpr double kNear = 0.1;
constexpr double kAsGood = 0.005;

/// All the trips in one format.
struct Trial {
  Style style;
  int bits = 0;
  std::string format;
  std::vector<Journey> journeys;

  /// The furthest that a trip's mean deviation is from its own in `exact`.
  [[nodiscard]] double gap_to(const Trial& exact) const {
    double gap = 0;
    for (size_t i = 0; i < journeys.size(); ++i) {
      gap = std::max(gap, std::abs(journeys[i].mean_deviation() - exact.journeys[i].mean_deviation()));
    }
    return gap;
  }
};

/// In fp32 first, then each style by rising bits.
std::vector<Trial> trials_of(const BitSweep& sweep) {
  std::vector<Trial> trials{{{"exact"}, 23, "fp32"}};
  for (const Style& style : sweep.styles) {
    for (int bits = std::max(sweep.from, style.uncounted + 1); bits <= sweep.to; ++bits) {
      trials.push_back({style, bits, fmt::format("e{}m{}", sweep.exponent_bits, bits - style.uncounted)});
    }
  }
  return trials;
}

/// The fewest bits from which on a style finishes every trip within `gap` of fp32: a lucky format does not count.
Cell fewest_bits(const std::vector<Trial>& trials, const Style& style, double gap) {
  Cell fewest = NAN;
  for (auto trial = trials.rbegin(); trial != trials.rend(); ++trial) {
    if (trial->style.name != style.name) continue;
    if (!all_finished(trial->journeys) || trial->gap_to(trials.front()) > gap) break;
    fewest = int64_t{trial->bits};
  }
  return fewest;
}

Table findings_of(const std::vector<Trial>& trials, const std::vector<Style>& styles) {
  Table table{"findings", {"style", "bits_to_finish", "bits_near_exact", "bits_without_gain"}};
  for (const Style& style : styles) {
    table.rows.push_back({style.name, fewest_bits(trials, style, INFINITY), fewest_bits(trials, style, kNear),
                          fewest_bits(trials, style, kAsGood)});
  }
  return table;
}

/// What the study of Style::study() found with its own pilot, tracks and simulator.
Table published() {
  return {"published",
          {"finding", "in_the_study"},
          {{"bits_to_finish", "6 to 7"},
           {"bits_near_exact", "10"},
           {"bits_without_gain", "14"},
           {"exact_mean_deviation", "0.21 to 0.83"}},
          Table::Form::Pairs};
}

Plot plot_of(const BitSweep& sweep, const std::vector<Trial>& trials, const Style& style) {
  Plot plot{style.name + "_deviation_by_bits",       "bits",
            "mean deviation; at the top, a failure", {},
            {1.0 * sweep.from, 1.0 * sweep.to},      {0.003, kOffRoad, true}};
  for (size_t trip = 0; trip < sweep.trips.size(); ++trip) {
    Plot::Curve& curve = plot.curves.emplace_back(
        Plot::Curve{fmt::format("{} at {:g}", sweep.trips[trip].course.number, sweep.trips[trip].speed)});
    for (const Trial& trial : trials) {
      const Journey& journey = trial.journeys[trip];
      if (trial.style.name != style.name) continue;
      curve.points.emplace_back(trial.bits, journey.finished() ? journey.mean_deviation() : kOffRoad);
    }
  }
  return plot;
}

report::Document report_of(const BitSweep& sweep, const std::vector<Trial>& trials) {
  const Trial& exact = trials.front();
  Table drives;
  Table formats{"formats", {"style", "bits", "format", "drives_finished", "mean_deviation", "gap_to_exact"}};
  for (const Trial& trial : trials) {
    const std::vector<Cell> names{trial.style.name, int64_t{trial.bits}, trial.format};
    Table own = table_of(sweep.trips, trial.journeys);
    own.columns.insert(own.columns.begin(), {"style", "bits", "format"});
    for (std::vector<Cell>& row : own.rows) row.insert(row.begin(), names.begin(), names.end());
    own.rows.insert(own.rows.begin(), drives.rows.begin(), drives.rows.end());
    drives = std::move(own);

    std::vector<Cell>& row = formats.rows.emplace_back(names);
    row.insert(row.end(), {int64_t{std::ranges::count_if(trial.journeys, &Journey::finished)},
                           mean_deviation(trial.journeys), trial.gap_to(exact)});
  }
  report::Document document{.figures = {{"exact_finished", all_finished(exact.journeys)},
                                        {"exact_mean_deviation", mean_deviation(exact.journeys)}},
                            .tables = {drives, formats, findings_of(trials, sweep.styles), published()}};
  for (const Style& style : sweep.styles) document.plots.push_back(plot_of(sweep, trials, style));
  return document;
}

}  // namespace

int64_t BitSweep::drive_count() const { return std::ssize(trials_of(*this)) * std::ssize(trips); }

report::Document BitSweep::run(const MakeEngine& make_engine, const std::function<void()>& on_drive) const {
  std::vector<Trial> trials = trials_of(*this);
  std::vector<Engine> engines;
  for (Trial& trial : trials) {
    engines.push_back(make_engine(trial.format, trial.style.settings));
    trial.journeys.resize(trips.size());
  }
  std::mutex mutex;
  side_by_side(trials.size() * trips.size(), threads, [&](size_t index) {
    const size_t trial = index / trips.size();
    const size_t trip = index % trips.size();
    Pilot pilot(engines[trial]);
    trials[trial].journeys[trip] = drive(trips[trip], [&](const ImageView& frame) { return pilot.infer(frame); });
    const std::scoped_lock lock(mutex);
    on_drive();
  });
  return report_of(*this, trials);
}

}  // namespace tercel::sim
