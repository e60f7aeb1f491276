#include "sim/drive.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <deque>
#include <exception>

#include "backends/cpu/machine.hpp"
#include "backends/cpu/thread_pool.hpp"
#include "sim/car.hpp"

namespace tercel::sim {
namespace {

/// A car whose steering commands take effect at their own times, also between frames.
class DelayedCar {
 public:
  explicit DelayedCar(double speed) : car_{.speed = speed} {}

  [[nodiscard]] const Pose& pose() const { return car_.pose; }
  void steer_at(double time, double steering) { commands_.emplace_back(time, steering); }

  void advance_to(double time) {
    for (; !commands_.empty() && commands_.front().first <= time; commands_.pop_front()) {
      roll_to(commands_.front().first);
      steering_ = commands_.front().second;
    }
    roll_to(time);
  }

 private:
  void roll_to(double time) {
    car_.advance(steering_, time - now_);
    now_ = time;
  }

  Car car_;
  double now_ = 0;
  double steering_ = 0;
  std::deque<std::pair<double, double>> commands_;
};

}  // namespace

Course Course::test(int number) {
  Course course{number, Track::test(number), {.shift = {300.0 * number, 500}}};
  if (number == 2) course.scenery = {{1.05F, 1.15F, 1.25F}, 0.1F, 0.8F, course.scenery.shift};
  if (number == 3) course.scenery = {{0.82F, 0.75F, 0.7F}, 0.35F, 0.1F, course.scenery.shift};
  return course;
}

Course Course::random(int number) {
  Dice dice(Dice::Use::Test, number);
  return {number, Track::random(dice), Scenery::random(dice)};
}

Journey drive(const Trip& trip, const Driver& driver, const Spectator& spectator) {
  using Clock = std::chrono::steady_clock;
  using enum Journey::Ending;
  const Track& track = trip.course.track;
  media::Image image(kFrameWidth, kFrameHeight);
  DelayedCar car(trip.speed);
  std::vector<Journey::Moment> moments;
  Controls controls;
  double busy_until = 0;
  for (int frame = 0;; ++frame) {
    const double now = frame / kFrameRate;
    car.advance_to(now);
    const Place place = track.locate(car.pose().position);
    moments.push_back({now, car.pose().position, place});
    if (std::abs(place.offset) >= kOffRoad) return {OffRoad, std::move(moments)};
    if (place.along >= track.length()) return {Finished, std::move(moments)};
    // A car can turn round or circle without leaving the road.
    if (now * trip.speed > 2 * track.length()) return {Lost, std::move(moments)};

    render(track, trip.course.scenery, car.pose(), image);
    if (now >= busy_until) {
      const Clock::time_point start = Clock::now();
      try {
        controls = driver(image.view());
      } catch (const PilotFault&) {
        return {Fault, std::move(moments)};
      }
      busy_until = now + (trip.count_latency ? std::chrono::duration<double>(Clock::now() - start).count() : 0);
      car.steer_at(busy_until + trip.delay, controls.steering);
    }
    if (spectator) spectator(image, controls);
  }
}

void side_by_side(size_t count, int threads, const std::function<void(size_t)>& work) {
  std::atomic<bool> failed = false;
  std::exception_ptr error;
  const int tasks = static_cast<int>(count);
  cpu::ThreadPool(std::clamp(tasks, 1, cpu::Machine::detect(threads).threads)).for_each(tasks, [&](int task, int) {
    try {
      if (!failed) work(task);
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
  });
  if (error) std::rethrow_exception(error);
}

}  // namespace tercel::sim
