#pragma once

#include <span>

#include "eval/evaluate.hpp"
#include "flow/dataset.hpp"
#include "report/document.hpp"

namespace tercel::flow {

/// The errors over the pixels whose truth is known, for all pairs and for each, with error maps of the worst.
report::Document score(FlowEstimator& estimator, std::span<const Pair> pairs, const eval::OnProgress& progress);

}  // namespace tercel::flow
