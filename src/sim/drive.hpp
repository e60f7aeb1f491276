#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "sim/camera.hpp"
#include "sim/journey.hpp"
#include "sim/track.hpp"

namespace tercel::sim {

struct Course {
  int number = 0;
  Track track;
  Scenery scenery;

  static Course test(int number);
  /// One of those that are never recorded.
  static Course random(int number);
};

/// One drive, apart from who steers.
struct Trip {
  Course course;
  double speed = 0;
  double delay = 0;  ///< From a frame to its steering.
  /// The time that the driver really takes adds to the delay, and it misses the frames that come meanwhile.
  bool count_latency = false;
};

Journey drive(const Trip& trip, const Driver& driver, const Spectator& spectator = {});

/// Calls `work` with each number below `count`, on that many threads or, for zero, on all. Rethrows the first error.
void side_by_side(size_t count, int threads, const std::function<void(size_t)>& work);

}  // namespace tercel::sim
