#include "engine/devices.hpp"

#include <algorithm>
#include <thread>

#include "base/fail.hpp"
#include "base/log.hpp"
#include "train/learner.hpp"

namespace tercel::train {

Recipe usual_recipe(const Task& task, const BuildOptions& /*options*/) { return task.usual_recipe(); }

Device open_for_training(const Lesson& lesson, const BuildOptions& given) {
  BuildOptions options = given;
  const bool gpu = options.device == "cuda";
  require(options.precision != "int8",
          "training is in fp32, half or an emulated float; quantise the result afterwards");
  if (options.precision == "half" && !gpu) log::warning("mixed precision is for --device cuda; this trains in fp32");
  if (options.precision.empty() || (options.precision == "half" && !gpu)) options.precision = "fp32";

  Model with_settings = lesson.task.model();
  for (const auto& [key, value] : options.settings) with_settings.metadata["tercel." + key] = value;
  Device device{.target = {open_device(options, std::make_shared<TuningHints>()),
                           Emulation::requested(options.precision, with_settings)}};
  device.learner = make_graph_learner(lesson, device.target, options.precision == "half");
  constexpr int kMostLoaders = 8;
  const int threads = options.threads > 0 ? options.threads : static_cast<int>(std::thread::hardware_concurrency());
  device.loaders = std::clamp(gpu ? threads - 1 : threads / 8, 1, kMostLoaders);
  return device;
}

}  // namespace tercel::train
