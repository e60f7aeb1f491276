#pragma once

#include <mutex>
#include <optional>
#include <thread>

#include "perception/clock.hpp"
#include "tercel/perception_loop.hpp"

namespace tercel::perception {

/// Measures the load of the CPU and the GPU each second, on a thread of its own, as a GPU's driver may be slow to tell.
class LoadMeter {
 public:
  LoadMeter();

  /// Sets the loads and the memory: those of the last second, or else the means of the whole time.
  void report(Health& health, bool whole_time);

 private:
  struct Reading {
    Clock::time_point time;
    double process_seconds = 0;
    double machine_busy = 0;  // In the kernel's ticks.
    double machine_total = 0;
    double gpu_sum = 0;
    int64_t gpu_samples = 0;
    int64_t memory_bytes = 0;
  };

  /// The GPU's part is carried over.
  static Reading read_cpu(Reading last);
  void work(const std::stop_token& stop);

  std::mutex mutex_;
  Reading first_;
  Reading before_ = first_;
  Reading last_ = first_;
  std::jthread thread_;
};

}  // namespace tercel::perception
