#pragma once

#include <algorithm>

#include "media/video_reader.hpp"

namespace tercel::media {

/// Tells a reader when to stop waiting for its source.
class Watchdog {
 public:
  explicit Watchdog(ReadOptions options) : options_(std::move(options)) {}

  /// Until this is called, the source counts as live.
  void opened(bool live) { options_.live = options_.live.value_or(live); }
  void wait_for_ever() {
    options_.patience = std::chrono::years(100);
    heard();
  }
  void heard() { deadline_ = std::max(deadline_, Clock::now() + options_.patience); }
  /// Ends the extra time for opening.
  void saw_picture() { deadline_ = Clock::now() + options_.patience; }

  [[nodiscard]] bool live() const { return options_.live.value_or(true); }
  [[nodiscard]] bool expired() const { return options_.stop.stop_requested() || (live() && Clock::now() > deadline_); }
  void check() const {
    if (expired()) throw Stalled();
  }

 private:
  using Clock = std::chrono::steady_clock;

  ReadOptions options_;
  Clock::time_point deadline_ = Clock::now() + options_.patience + ReadOptions::kTimeToOpen;
};

}  // namespace tercel::media
