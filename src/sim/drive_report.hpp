#pragma once

#include <span>

#include "report/document.hpp"
#include "sim/drive.hpp"

namespace tercel::sim {

/// Whether all finished, and the mean of their mean deviations.
bool all_finished(std::span<const Journey> journeys);
double mean_deviation(std::span<const Journey> journeys);

/// A row for each trip.
report::Table table_of(std::span<const Trip> trips, std::span<const Journey> journeys);

/// That table, with plots of the paths and the deviations. Trips on one course follow one another.
report::Document report_of(std::span<const Trip> trips, std::span<const Journey> journeys);
/// For a drive on a road that is not known.
report::Document report_of(const Journey& journey);

}  // namespace tercel::sim
