#include "sim/recording.hpp"

#include <algorithm>

#include "sim/camera.hpp"
#include "sim/car.hpp"

namespace tercel::sim {
namespace {

/// Frames of one stretch are much alike, so many short ones teach more than a few long ones.
constexpr int kFramesPerStretch = 100;
constexpr double kFurthestPush = 2.5;

/// Every few units, takes the wheel from the expert for a moment.
class Pushes {
 public:
  explicit Pushes(Dice& dice) : dice_(dice) { plan(0); }

  double steering(double driven, double offset, double wanted) {
    if (driven >= end_) plan(driven);
    return driven >= start_ && std::abs(offset) < kFurthestPush ? steering_ : wanted;
  }

 private:
  void plan(double driven) {
    start_ = driven + dice_.between(5, 14);
    end_ = start_ + dice_.between(1, 3.5);
    steering_ = dice_.around_zero(0.7);
  }

  Dice& dice_;
  double start_ = 0;
  double end_ = 0;
  double steering_ = 0;
};

}  // namespace

void record(int frames, uint32_t seed, const std::function<void(const media::Image&, Controls)>& on_frame) {
  Dice dice(Dice::Use::Recording, seed);
  media::Image image(kFrameWidth, kFrameHeight);
  for (int left = frames; left > 0; left -= kFramesPerStretch) {
    const Track track = Track::random(dice);
    const Scenery scenery = Scenery::random(dice);
    Car car{track.pose_at({dice.between(0, track.length() - 30), dice.around_zero(kFurthestPush)}), dice.between(3, 8)};
    car.pose.heading += dice.around_zero(0.25);
    Pushes pushes(dice);
    for (int frame = 0; frame < std::min(left, kFramesPerStretch); ++frame) {
      render(track, scenery, car.pose, image);
      const Controls wanted = expert_controls(track, car.pose);
      on_frame(image, wanted);
      const double offset = track.locate(car.pose.position).offset;
      car.advance(pushes.steering(car.speed * frame / kFrameRate, offset, wanted.steering), 1 / kFrameRate);
    }
  }
}

}  // namespace tercel::sim
