#pragma once

#include "sim/track.hpp"
#include "tercel/pilot.hpp"

namespace tercel::sim {

/// Frames, and so controls, a second.
inline constexpr double kFrameRate = 20;

/// A bicycle model at a constant speed, whose front wheel follows the steering with a lag of the first order.
struct Car {
  static constexpr double kWheelbase = 1.3;
  static constexpr double kFullLock = 0.2793;  ///< 16 degrees, as in the Donkey simulator.
  static constexpr double kSteeringLag = 0.12;

  Pose pose;  ///< Of the middle of the rear axle.
  double speed = 0;
  double wheel = 0;  ///< The steering that has taken effect.

  void advance(double steering, double seconds);
};

/// What a driver does who knows the track. It depends only on the car's pose, so that one frame can tell it.
Controls expert_controls(const Track& track, const Pose& pose);

}  // namespace tercel::sim
