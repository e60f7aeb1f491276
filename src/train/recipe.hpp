#pragma once

#include <cstdint>
#include <string>

#include "ops/training_math.hpp"

namespace tercel::train {

enum class Schedule : uint8_t { Cosine, Linear, Step, Constant };

/// All that decides a run's result, besides the network, the data and the device.
struct Recipe {
  int64_t steps = 0;
  int64_t batch = 64;
  uint64_t seed = 0;
  UpdateRule optimiser{.decay = 0.01F};
  double rate = 1e-3;
  Schedule schedule = Schedule::Cosine;
  double warm_up = 0.03;       ///< The share of the steps over which the rate rises.
  int64_t validate_every = 0;  ///< Steps.
  int64_t patience = 10;       ///< Validations without progress before the run ends; zero for no end.
  bool augment = true;
  bool freeze = false;  ///< Whether only the last layers learn.

  /// Steps count from zero.
  [[nodiscard]] double rate_at(int64_t step) const;
  [[nodiscard]] StepNumbers numbers_at(int64_t step, float loss_scale) const;
};

/// Differs whenever the recipes do.
std::string to_string(const Recipe& recipe);

}  // namespace tercel::train
