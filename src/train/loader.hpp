#pragma once

#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "runtime/backend.hpp"
#include "train/task.hpp"

namespace tercel::train {

/// Zeroed tensors, in memory that the device reads fastest.
std::vector<Tensor> allocate_batch(const Types& types, const Backend& device);

/// Makes the training batches on threads of its own, ahead of the steps. A batch is a function of the seed and its
/// step alone, so a run can resume anywhere.
class Loader {
 public:
  Loader(const Task& task, const Recipe& recipe, int64_t first_step, const Backend& device, int threads);

  /// It lasts until two more have been taken.
  std::span<const Tensor> next();

 private:
  static constexpr int64_t kHeld = 2;

  struct Slot {
    std::vector<Tensor> batch;
    int64_t step = -1;  ///< For which it is ready.
    std::exception_ptr failure;
  };
  /// The examples' order in one epoch.
  struct Order {
    int64_t epoch = -1;
    std::vector<int32_t> examples;
  };

  void work(const std::stop_token& stop);
  void fill(int64_t step, std::span<Tensor> batch, Order& order) const;
  int64_t example_at(int64_t position, Order& order) const;
  [[nodiscard]] int64_t free_slots() const { return std::ssize(slots_) - kHeld - (begun_ - taken_); }

  const Task& task_;
  const Recipe& recipe_;
  std::vector<Slot> slots_;
  std::mutex mutex_;
  std::condition_variable ready_;
  std::condition_variable_any room_;
  int64_t begun_;
  int64_t taken_;
  std::vector<std::jthread> workers_;
};

}  // namespace tercel::train
