// Engine::build, which needs everything from the importers to the quantiser.

#include <algorithm>

#include "api/widened.hpp"
#include "base/fail.hpp"
#include "base/log.hpp"
#include "engine/devices.hpp"
#include "engine/engine_state.hpp"
#include "formats/read_model.hpp"
#include "quantise/quantise.hpp"

namespace tercel {
namespace {

/// Whether the FPGA's training core can run it as it is, in floats.
bool is_dense(const Model::Body& body) {
  const auto has = [&](std::string_view type) { return std::ranges::contains(body.nodes, type, &Model::Node::type); };
  return (has("Gemm") || has("MatMul")) && !has("Conv") && !has("ConvTranspose") && !quantise::is_quantised(body);
}

Engine build_engine(Model model, BuildOptions options) {
  const bool calibrates = !options.calibration.empty();
  if (options.precision.empty() && !usual_precision_of(options.device).empty())
    options.precision = !calibrates && is_dense(model.body) ? "fp32" : usual_precision_of(options.device);
  require(!calibrates || options.precision == "int8", "calibration data goes with the precision int8");
  if (options.precision != "int8") return make_engine(std::move(model), options);
  if (quantise::is_quantised(model.body)) {
    if (calibrates) log::warning("the model is quantised already, so it is not calibrated");
    return make_engine(std::move(model), options);
  }

  // An absent device is found first, and before the long work.
  const auto [settled, rules] = [&] {
    const Engine::State state(std::move(model), options);
    return std::pair(widened(state.model()), state.network()->target().backends.front()->int8_rules());
  }();
  require(calibrates,
          "int8 needs calibration data: give --calibration a folder of 50 or so typical images or .npy inputs");
  return make_engine(
      quantise::to_int8(settled, quantise::read_calibration(settled, options.calibration), options.threads, rules),
      options);
}

}  // namespace

Engine Engine::build(const std::filesystem::path& model, const BuildOptions& options) {
  Model imported = read_model(model, {options.weights, options.settings});
  return within(model.string(), [&] { return build_engine(std::move(imported), options); });
}

}  // namespace tercel
