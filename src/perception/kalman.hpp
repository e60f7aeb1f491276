#pragma once

#include <algorithm>
#include <cmath>

namespace tercel::perception {

constexpr double square(double x) { return x * x; }

/// A Kalman filter for a quantity and its rate, whose acceleration is white noise.
///
/// Where all noises are independent, as they are taken to be for a box's centre and size, the filter of several
/// quantities is just one of these for each.
struct Kalman {
  double value = 0;
  double rate = 0;
  // Their covariance is [variance, covariance; covariance, rate_variance].
  double variance = 0;
  double covariance = 0;
  double rate_variance = 0;

  Kalman() = default;
  Kalman(double measured, double sigma, double rate_sigma)
      : value(measured), variance(square(sigma)), rate_variance(square(rate_sigma)) {}

  /// `wander` is the standard deviation by which the rate changes in a second.
  void predict(double dt, double wander) {
    const double q = square(wander) * dt;
    value += rate * dt;
    variance += dt * (2 * covariance + dt * (rate_variance + q / 3));
    covariance += dt * (rate_variance + q / 2);
    rate_variance += q;
  }

  /// How many standard deviations a measurement lies above what is expected.
  [[nodiscard]] double surprise(double measured, double sigma) const {
    return (measured - value) / std::sqrt(variance + square(sigma));
  }

  /// Huber's weighting: beyond two standard deviations, a measurement pulls no harder.
  void update(double measured, double sigma) {
    const double spread = (variance + square(sigma)) * std::max(1.0, std::abs(surprise(measured, sigma)) / 2);
    const double error = measured - value;
    const double gain = variance / spread;
    const double rate_gain = covariance / spread;
    value += gain * error;
    rate += rate_gain * error;
    rate_variance -= rate_gain * covariance;
    covariance *= 1 - gain;
    variance *= 1 - gain;
  }

  void widen(double factor) {
    variance *= factor;
    covariance *= factor;
    rate_variance *= factor;
  }
};

}  // namespace tercel::perception
