#pragma once

#include <functional>

#include "engine/engine_state.hpp"
#include "quantise/quantise.hpp"
#include "standard/as_model.hpp"

namespace tercel::quantise {

/// Runs a graph on the calibration data, and shows `visit` some of its values. Always on the CPU, so that a model is
/// quantised alike for every device.
inline void probe(const Graph& graph, const Values& values, const Calibration& calibration, int threads,
                  const std::function<void(size_t sample, std::span<const Tensor>)>& visit) {
  Context context(make_engine(as_model(graph.extract(graph.inputs(), graph.nodes(), values)), {.threads = threads}));
  for (size_t sample = 0; sample < calibration.count; ++sample) visit(sample, context.run(calibration.inputs(sample)));
}

}  // namespace tercel::quantise
