#pragma once

#include <map>
#include <string>
#include <vector>

#include "command.hpp"
#include "model_options.hpp"
#include "sim/drive.hpp"
#include "tasks/pilot_recipe.hpp"

namespace tercel::cli {

/// Where and how fast the simulated car drives.
class TripOptions {
 public:
  /// These options, then the command's `own`.
  std::vector<Option> before(std::vector<Option> own);

  /// Whether the user set any of them.
  [[nodiscard]] bool given() const { return track_ != 0 || random_track_ != 0 || speed_ != 0 || delay_ms_ != 0; }
  /// By default, every test track at both test speeds.
  [[nodiscard]] std::vector<sim::Trip> trips() const;

 private:
  int track_ = 0;
  int random_track_ = 0;
  double speed_ = 0;
  double delay_ms_ = 0;
};

/// Throws, naming the file, unless the model can steer.
tasks::PilotRecipe pilot_recipe(const LoadedModel& model);

/// The same model on the same device, in another precision and with further settings. Zero `threads` keeps its own.
Engine variant_of(const Engine& engine, const std::string& precision,
                  const std::map<std::string, std::string>& settings = {}, int threads = 0);

}  // namespace tercel::cli
