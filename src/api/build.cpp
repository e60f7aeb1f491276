// Engine::build, which needs everything from the importers to the quantiser.

#include "base/fail.hpp"
#include "base/log.hpp"
#include "engine/engine_state.hpp"
#include "formats/read_model.hpp"
#include "quantise/quantise.hpp"

namespace tercel {
namespace {

Engine build_engine(Model model, const BuildOptions& options) {
  const bool calibrates = !options.calibration.empty();
  require(!calibrates || options.precision == "int8", "calibration data goes with the precision int8");
  if (options.precision != "int8") return make_engine(std::move(model), options);
  if (quantise::is_quantised(model.body)) {
    if (calibrates) log::warning("the model is quantised already, so it is not calibrated");
    return make_engine(std::move(model), options);
  }
  require(calibrates,
          "int8 needs calibration data: give --calibration a folder of 50 or so typical images or .npy inputs");

  // That also finds an absent device before the long work.
  const Model settled = Engine::State(std::move(model), options).model();
  return make_engine(
      quantise::to_int8(settled, quantise::read_calibration(settled, options.calibration), options.threads), options);
}

}  // namespace

Engine Engine::build(const std::filesystem::path& model, const BuildOptions& options) {
  Model imported = read_model(model, {options.weights, options.settings});
  return within(model.string(), [&] { return build_engine(std::move(imported), options); });
}

}  // namespace tercel
