#pragma once

#include <array>
#include <optional>

#include "perception/kalman.hpp"
#include "tercel/detection.hpp"
#include "tercel/distance.hpp"

namespace tercel::perception {

/// The centre, width and height of a box, and their rates.
class BoxMotion {
 public:
  explicit BoxMotion(const Rect& box) {
    const auto measured = fields_of(box);
    for (size_t i = 0; i < 4; ++i) {
      const double scale = measured[kWidth + i % 2];
      fields_[i] = {measured[i], jitter(i, scale), kNoise[i].first_rate * scale};
    }
  }

  /// A size that nobody sees would soon shrink to nothing, so only a `detected` box goes on growing.
  void predict(double dt, bool detected) {
    if (!detected) fields_[kWidth].rate = fields_[kHeight].rate = 0;
    for (size_t i = 0; i < 4; ++i) fields_[i].predict(dt, kNoise[i].wander * scale_of(i));
  }

  void update(const Rect& box) {
    // Errors that keep their sign are a manoeuvre, such as the camera's turning. The filter then trusts itself less.
    constexpr double kRecent = 0.3;
    constexpr double kManoeuvre = 1;
    const auto measured = fields_of(box);
    for (size_t i = 0; i < 4; ++i) {
      const double sigma = jitter(i, scale_of(i));
      drift_[i] += kRecent * (fields_[i].surprise(measured[i], sigma) - drift_[i]);
      fields_[i].widen(std::max(1.0, square(drift_[i] / kManoeuvre)));
      fields_[i].update(measured[i], sigma);
    }
  }

  [[nodiscard]] Rect box() const {
    const auto width = static_cast<float>(scale_of(kWidth));
    const auto height = static_cast<float>(scale_of(kHeight));
    return {static_cast<float>(x().value - width / 2.0), static_cast<float>(y().value - height / 2.0), width, height};
  }
  [[nodiscard]] const Kalman& x() const { return fields_[0]; }
  [[nodiscard]] const Kalman& y() const { return fields_[1]; }

 private:
  static constexpr size_t kWidth = 2;
  static constexpr size_t kHeight = 3;

  /// Standard deviations, in widths for x and the width, and in heights for the others.
  struct Noise {
    double jitter;      ///< Of a detection.
    double wander;      ///< Of the rate's change in a second.
    double first_rate;  ///< Of a new object's rate.
  };
  static constexpr std::array<Noise, 4> kNoise{{{0.1, 0.5, 10}, {0.05, 0.5, 5}, {0.2, 0.2, 0.2}, {0.1, 0.2, 0.2}}};

  static std::array<double, 4> fields_of(const Rect& box) {
    return {box.left + box.width / 2.0, box.top + box.height / 2.0, box.width, box.height};
  }
  static double jitter(size_t field, double scale) { return std::max(kNoise[field].jitter * scale, 0.5); }
  [[nodiscard]] double scale_of(size_t field) const { return std::max(fields_[kWidth + field % 2].value, 1e-3); }

  std::array<Kalman, 4> fields_;
  std::array<double, 4> drift_{};
};

/// An object's distance, and how fast that falls.
class Approach {
 public:
  void predict(double dt) {
    constexpr double kWander = 1.5;  // m/s in a second.
    constexpr double kStale = 1;     // s.
    range_.predict(dt, kWander);
    if ((unmeasured_ += dt) > kStale && missed_ > 0) last_.reset();
    ++missed_;
    watched_ += dt;
  }

  /// A measurement that does not fit is taken for a mismatch, unless the next ones do not fit either.
  void update(const Distance& measured) {
    constexpr double kOutlier = 4;
    constexpr int kPatience = 2;
    constexpr double kFirstSpeed = 30;  // m/s.
    const double noise = std::sqrt(std::max(square(measured.sigma) - square(measured.systematic), 1e-8));
    if (last_ && last_->method == measured.method && std::abs(range_.surprise(measured.metres, noise)) < kOutlier) {
      range_.update(measured.metres, noise);
    } else if (last_ && missed_ <= kPatience) {
      return;
    } else {
      range_ = {measured.metres, noise, kFirstSpeed};
      watched_ = 0;
    }
    last_ = measured;
    unmeasured_ = 0;
    missed_ = 0;
  }

  [[nodiscard]] std::optional<Distance> distance() const {
    if (!last_ || range_.value <= 0 || range_.variance > square(range_.value)) return std::nullopt;
    const double sigma = std::sqrt(range_.variance + square(last_->systematic));
    return Distance{static_cast<float>(range_.value), static_cast<float>(sigma), last_->systematic, last_->method};
  }

  /// Known once its error is small beside itself, or too small to feign a contact within ten seconds.
  [[nodiscard]] std::optional<float> closing_speed() const {
    const double tolerable = std::max({std::abs(range_.rate) / 2, range_.value / 10, 1.0});
    if (!distance() || range_.rate_variance > square(tolerable) || range_.covariance == 0) return std::nullopt;
    // As an object comes into view, its box grows for a few frames wherever it is going.
    constexpr double kSettling = 0.5;  // s.
    if (last_->method != Distance::Method::Stereo && watched_ < kSettling) return std::nullopt;
    return static_cast<float>(0 - range_.rate);
  }

  /// Only if it closes by two standard deviations, as noise must not raise an alarm.
  [[nodiscard]] std::optional<float> time_to_contact() const {
    constexpr double kHorizon = 60;  // s.
    const std::optional<float> speed = closing_speed();
    if (!speed || *speed * kHorizon < range_.value || square(*speed / 2) < range_.rate_variance) return std::nullopt;
    return static_cast<float>(range_.value / *speed);
  }

 private:
  Kalman range_;
  std::optional<Distance> last_;
  double unmeasured_ = 0;  // Seconds since then.
  int missed_ = 0;         // Frames since then.
  double watched_ = 0;     // Seconds since the first.
};

}  // namespace tercel::perception
