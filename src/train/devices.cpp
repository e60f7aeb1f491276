#include "engine/devices.hpp"

#include <algorithm>

#include "backends/cpu/machine.hpp"
#include "backends/fpga/inference/fpga_backend.hpp"
#include "base/fail.hpp"
#include "base/log.hpp"
#include "model/settings.hpp"
#include "train/fpga_learner.hpp"

namespace tercel::train {
namespace {

/// The CPU validates, in fp32.
Device open_fpga(const Lesson& lesson, const BuildOptions& options, const std::optional<Emulation>& emulation) {
  require(!emulation || (emulation->exceptions.empty() && !emulation->accumulator &&
                         emulation->rounding == Rounding::Nearest && !emulation->format->saturate),
          "the FPGA's training core has one format throughout, rounds to nearest and overflows to infinity");
  const BuildOptions host{.device = "cpu", .precision = "fp32", .threads = options.threads};
  Device device{.target = {open_device(host, std::make_shared<TuningHints>())}};
  device.learner = make_fpga_learner(lesson, device.target, options, emulation ? *emulation->format : FloatFormat{});
  return device;
}

}  // namespace

Recipe usual_recipe(const Task& task, const BuildOptions& options) {
  return is_fpga(options.device) ? recipe_for_fpga(task.usual_recipe()) : task.usual_recipe();
}

Device open_for_training(const Lesson& lesson, const BuildOptions& given) {
  BuildOptions options = given;
  const bool gpu = options.device == "cuda";
  require(options.precision != "int8",
          "training is in fp32, half or an emulated float; quantise the result afterwards");
  if (options.precision == "half" && !gpu) log::warning("mixed precision is for --device cuda; this trains in fp32");
  if (options.precision.empty() || (options.precision == "half" && !gpu)) options.precision = "fp32";

  Model with_settings = lesson.task.model();
  apply_settings(with_settings, options.settings);
  const std::optional<Emulation> emulation = Emulation::requested(options.precision, with_settings);
  if (is_fpga(options.device)) {
    require(emulation || options.precision == "fp32",
            "there is no precision \"{}\"; choose fp32 or a format such as e6m9", options.precision);
    return open_fpga(lesson, options, emulation);
  }
  Device device{.target = {open_device(options, std::make_shared<TuningHints>()), emulation}};
  device.learner = make_graph_learner(lesson, device.target, options.precision == "half");
  constexpr int kMostLoaders = 8;
  const int threads = cpu::Machine::detect(options.threads).threads;
  device.loaders = std::clamp(gpu ? threads - 1 : threads / 8, 1, kMostLoaders);
  return device;
}

}  // namespace tercel::train
