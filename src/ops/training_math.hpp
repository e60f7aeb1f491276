#pragma once

// What training does to single elements. There are no branches, so loops vectorise.

#include <cfloat>
#include <cmath>
#include <cstdint>

#include "graph/rounding.hpp"

namespace tercel {

/// The slope of a piecewise linear function: one between the bounds, and `outside` beyond them.
struct Slopes {
  float low = 0;
  float high = INFINITY;
  float outside = 0;

  [[nodiscard]] TERCEL_ROUNDING float pass(float gradient, float value) const {
    const float damped = outside == 0 ? 0 : outside * gradient;
    const bool between = (value > low) & (value < high);
    return between ? gradient : damped;
  }
};

/// Keeps each element, scaled up, or drops it, by a function of the step's key, the layer and the element's place.
struct DropoutRule {
  float ratio = 0;
  uint32_t layer = 0;

  [[nodiscard]] TERCEL_ROUNDING float apply(float value, float key, uint32_t place) const {
    const uint32_t stream = scramble(static_cast<int32_t>(key) + scramble(layer + 1));
    const auto draw = static_cast<int32_t>(scramble(scramble(place) + stream) >> 8U);
    const float kept = value * (1 / (1 - ratio));
    return static_cast<float>(draw) * 0x1p-24F >= ratio ? kept : 0;
  }
};

/// The numbers that change from step to step, as a tensor holds them.
struct StepNumbers {
  float rate = 0;
  float loss_scale = 1;        ///< What the loss is multiplied by, to keep 16-bit gradients in range.
  float gradient_scale = 1;    ///< Turns a gradient of the scaled, summed loss into one of the mean loss.
  float first_correction = 1;  ///< Adam's 1 / (1 - beta^step).
  float second_correction = 1;
  float key = 0;  ///< A whole number below 2^24, from the seed and the step.
};

inline constexpr int kStepNumbers = sizeof(StepNumbers) / sizeof(float);

/// SGD with momentum, or AdamW. A weight whose gradient has overflowed is left as it is.
struct UpdateRule {
  static constexpr double kSecondMomentum = 0.999;
  static constexpr float kEpsilon = 1e-8F;

  bool adam = true;
  float momentum = 0.9F;
  float decay = 0;

  TERCEL_ROUNDING void sgd(const StepNumbers& step, float gradient, float& weight, float& velocity) const {
    const bool finite = fabsf(gradient) <= FLT_MAX;
    const float next = flushed(momentum * velocity + gradient * step.gradient_scale + decay * weight);
    const float moved = weight - step.rate * next;
    weight = finite ? moved : weight;
    velocity = finite ? next : velocity;
  }

  TERCEL_ROUNDING void adamw(const StepNumbers& step, float gradient, float& weight, float& first,
                             float& second) const {
    const float g = gradient * step.gradient_scale;
    const bool finite = g * g <= FLT_MAX;
    const float mean = flushed(momentum * first + (1 - momentum) * g);
    const float square = flushed(float{kSecondMomentum} * second + float{1 - kSecondMomentum} * g * g);
    const float direction = mean * step.first_correction / (sqrtf(square * step.second_correction) + kEpsilon);
    const float moved = weight - step.rate * (direction + decay * weight);
    weight = finite ? moved : weight;
    first = finite ? mean : first;
    second = finite ? square : second;
  }

 private:
  /// The averages of an idle weight would decay into denormals, which are slow.
  TERCEL_ROUNDING static float flushed(float value) { return fabsf(value) < 1e-30F ? 0 : value; }
};

/// An update's operands, all dense. The new values go to `next`, which may be the same memory.
struct UpdateOperands {
  const StepNumbers* step = nullptr;
  const float* gradient = nullptr;
  const float* state[3] = {};  ///< The weights, then one average or two.
  float* next[3] = {};

  template <bool kAdam>
  TERCEL_ROUNDING void update(const UpdateRule& rule, const StepNumbers& numbers, int64_t i) const {
    float weight = state[0][i];
    float first = state[1][i];
    if constexpr (kAdam) {
      float second = state[2][i];
      rule.adamw(numbers, gradient[i], weight, first, second);
      next[2][i] = second;
    } else {
      rule.sgd(numbers, gradient[i], weight, first);
    }
    next[0][i] = weight;
    next[1][i] = first;
  }
};

}  // namespace tercel
