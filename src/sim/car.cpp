#include "sim/car.hpp"

#include <algorithm>

namespace tercel::sim {

void Car::advance(double steering, double seconds) {
  constexpr double kLongestStep = 0.01;
  const int steps = static_cast<int>(std::ceil(seconds / kLongestStep));
  for (int done = 0; done < steps; ++done) {
    const double step = seconds / steps;
    const double before = wheel;
    wheel = steering + (wheel - steering) * std::exp(-step / kSteeringLag);
    pose = pose.after(speed * step, -std::tan(kFullLock * (before + wheel) / 2) / kWheelbase);
  }
}

Controls expert_controls(const Track& track, const Pose& pose) {
  // Follow the curvature just ahead, and let the offset e die away with distance: e'' + 2 e'/L + e/L² = 0.
  constexpr double kPreview = 1.5;
  constexpr double kSettling = 3;
  const Place place = track.locate(pose.position);
  const double road = track.pose_at({place.along}).heading;
  const double curvature = (track.pose_at({place.along + kPreview}).heading - road) / kPreview +
                           2 * std::sin(road - pose.heading) / kSettling + place.offset / (kSettling * kSettling);
  const double steering = std::clamp(-std::atan(curvature * Car::kWheelbase) / Car::kFullLock, -1.0, 1.0);
  return {static_cast<float>(steering), static_cast<float>(0.4 - 0.2 * std::abs(steering))};
}

}  // namespace tercel::sim
