#include "train/recipe.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numbers>

#include "train/random.hpp"

namespace tercel::train {

double Recipe::rate_at(int64_t step) const {
  const double done = static_cast<double>(step) / static_cast<double>(steps);
  const double peak = rate * std::min(1.0, static_cast<double>(step + 1) / (warm_up * static_cast<double>(steps) + 1));
  switch (schedule) {
    case Schedule::Cosine: return peak * (1 + std::cos(std::numbers::pi * done)) / 2;
    case Schedule::Linear: return peak * (1 - done);
    case Schedule::Step: return peak * (done < 0.6 ? 1 : done < 0.85 ? 0.1 : 0.01);
    default: return peak;
  }
}

StepNumbers Recipe::numbers_at(int64_t step, float loss_scale) const {
  const auto correction = [&](double momentum) { return static_cast<float>(1 / (1 - std::pow(momentum, step + 1))); };
  return {.rate = static_cast<float>(rate_at(step)),
          .loss_scale = loss_scale,
          .gradient_scale = 1 / (loss_scale * static_cast<float>(batch)),
          .first_correction = correction(optimiser.momentum),
          .second_correction = correction(UpdateRule::kSecondMomentum),
          .key = static_cast<float>(Random(seed, Random::Use::Dropout, step).below(1 << 24))};
}

std::string to_string(const Recipe& recipe) {
  const auto& [steps, batch, seed, optimiser, rate, schedule, warm_up, validate_every, patience, augment, freeze] =
      recipe;
  return fmt::format(
      "steps {} batch {} seed {} adam {} momentum {} decay {} rate {} schedule {} warm-up {} validate {} "
      "patience {} augment {} freeze {}",
      steps, batch, seed, optimiser.adam, optimiser.momentum, optimiser.decay, rate, static_cast<int>(schedule),
      warm_up, validate_every, patience, augment, freeze);
}

}  // namespace tercel::train
