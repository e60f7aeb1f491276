#pragma once

#include <optional>

#include "report/document.hpp"
#include "workload.hpp"

/// What `inspect` and `bench` tell of how a model was compiled.
namespace tercel::cli {

/// The engine's device, if it is one.
std::optional<Coprocessor> coprocessor_of(const Engine& engine);

/// Takes one run, for which a simulator's twin stands in.
Report report_of(const LoadedModel& model, const WorkloadOptions& workload);

/// Adds a coprocessor's cycles, utilisation and traffic to the figures, and to `steps`, which has a row for each of the
/// report's steps unless it is null. The cycles are the compiler's estimates unless `counted` has some.
void add_cycles(const Coprocessor& core, const Report& compiled, const Timing& counted, report::Document& document,
                report::Table* steps);

}  // namespace tercel::cli
