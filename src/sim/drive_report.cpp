#include "sim/drive_report.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tercel::sim {
namespace {

using report::Plot;
using Moment = Journey::Moment;

constexpr size_t kPointsPerCurve = 200;

/// A few hundred of the moments, with the last, as far as `point_of` knows them.
template <typename PointOf>
Plot::Curve curve_of(std::string name, const Journey& journey, PointOf point_of) {
  Plot::Curve curve{std::move(name)};
  const size_t count = journey.moments.size();
  for (size_t i = 0; i < count; ++i) {
    const Point point = std::invoke(point_of, journey.moments[i]);
    const bool wanted = i % (count / kPointsPerCurve + 1) == 0 || i + 1 == count;
    if (wanted && std::isfinite(point.x + point.y)) curve.points.emplace_back(point.x, point.y);
  }
  return curve;
}

Plot::Curve road_line(std::string name, const Track& track, double offset) {
  Plot::Curve curve{.name = std::move(name), .background = true};
  const int steps = static_cast<int>(track.length() / 2);
  for (int step = 0; step <= steps; ++step) {
    const Point point = track.pose_at({track.length() * step / steps, offset}).position;
    curve.points.emplace_back(point.x, point.y);
  }
  return curve;
}

std::pair<Point, Point> bounds_of(const Plot& plot) {
  Point least{INFINITY, INFINITY};
  Point most{-INFINITY, -INFINITY};
  for (const Plot::Curve& curve : plot.curves) {
    for (const auto& [x, y] : curve.points) {
      least = {std::min(least.x, x), std::min(least.y, y)};
      most = {std::max(most.x, x), std::max(most.y, y)};
    }
  }
  return {least, most};
}

/// With one scale for both axes.
Plot as_map(Plot plot) {
  const auto [least, most] = bounds_of(plot);
  const Point middle = 0.5 * (least + most);
  const double half_height = 1 + std::max(most.y - least.y, (most.x - least.x) / Plot::kAspect) / 2;
  plot.x_range = {middle.x - Plot::kAspect * half_height, middle.x + Plot::kAspect * half_height};
  plot.y_range = {middle.y - half_height, middle.y + half_height};
  return plot;
}

Plot around_zero(Plot plot) {
  const auto [least, most] = bounds_of(plot);
  const double reach = 1.05 * std::max({-least.y, most.y, 0.1});
  plot.x_range = {least.x, most.x};
  plot.y_range = {-reach, reach};
  return plot;
}

report::Document figures_of(std::span<const Journey> journeys) {
  double most = NAN;
  int64_t frames = 0;
  for (const Journey& journey : journeys) {
    most = std::fmax(most, journey.max_deviation());
    frames += std::ssize(journey.moments);
  }
  return {.figures = {{"finished", all_finished(journeys)},
                      {"mean_deviation", mean_deviation(journeys)},
                      {"max_deviation", most},
                      {"frames", frames}}};
}

}  // namespace

bool all_finished(std::span<const Journey> journeys) { return std::ranges::all_of(journeys, &Journey::finished); }

double mean_deviation(std::span<const Journey> journeys) {
  double sum = 0;
  for (const Journey& journey : journeys) sum += journey.mean_deviation();
  return sum / static_cast<double>(journeys.size());
}

report::Table table_of(std::span<const Trip> trips, std::span<const Journey> journeys) {
  report::Table table{"drives",
                      {"track", "speed", "finished", "ending", "progress", "mean_deviation", "max_deviation"}};
  for (size_t i = 0; i < trips.size(); ++i) {
    const Journey& journey = journeys[i];
    const double progress = journey.moments.back().place.along / trips[i].course.track.length();
    table.rows.push_back({int64_t{trips[i].course.number}, trips[i].speed, journey.finished(),
                          std::string(journey.ending_name()), std::clamp(progress, 0.0, 1.0), journey.mean_deviation(),
                          journey.max_deviation()});
  }
  return table;
}

report::Document report_of(std::span<const Trip> trips, std::span<const Journey> journeys) {
  report::Document document = figures_of(journeys);
  document.tables.push_back(table_of(trips, journeys));
  for (size_t i = 0; i < trips.size();) {
    const Course& course = trips[i].course;
    Plot paths{fmt::format("path_on_track_{}", course.number),
               "east",
               "north",
               {road_line("left edge", course.track, kLeftEdge), road_line("middle", course.track, -kLaneWidth / 2),
                road_line("right edge", course.track, kRightEdge)}};
    Plot offsets{fmt::format("deviation_on_track_{}", course.number), "distance", "to the right of the lane's centre"};
    for (; i < trips.size() && trips[i].course.number == course.number; ++i) {
      const std::string name = fmt::format("speed {:g}", trips[i].speed);
      paths.curves.push_back(curve_of(name, journeys[i], &Moment::position));
      offsets.curves.push_back(
          curve_of(name, journeys[i], [](const Moment& at) { return Point{at.place.along, at.place.offset}; }));
    }
    document.plots.insert(document.plots.end(), {as_map(paths), around_zero(offsets)});
  }
  return document;
}

report::Document report_of(const Journey& journey) {
  report::Document document = figures_of({&journey, 1});
  document.figures.emplace_back("ending", std::string(journey.ending_name()));
  const Plot::Curve path = curve_of("car", journey, &Moment::position);
  const Plot::Curve offsets =
      curve_of("car", journey, [](const Moment& at) { return Point{at.time, at.place.offset}; });
  if (!path.points.empty()) document.plots.push_back(as_map({"path", "x", "z", {path}}));
  if (!offsets.points.empty()) document.plots.push_back(around_zero({"deviation", "seconds", "cte", {offsets}}));
  return document;
}

}  // namespace tercel::sim
