#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

namespace tercel::cpu {

/// Runs loops on the calling thread and `size() - 1` others. One thread at a time may use a pool.
///
/// Each worker starts on its own contiguous share of a loop, so that consecutive layers find their rows in the same
/// core's cache, and then steals from the far end of the other shares. A loop ends when its tasks are done, not when
/// every worker has turned up, so a worker that has lost its core to another process delays nobody.
class ThreadPool {
 public:
  explicit ThreadPool(int size);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  [[nodiscard]] int size() const { return static_cast<int>(shares_.size()); }

  /// Calls `body(task, worker)` for each task below `count`, without allocating. `body` must not throw.
  template <typename Body>
  void for_each(int count, const Body& body) {
    if (count == 1 || size() == 1) {
      for (int task = 0; task < count; ++task) body(task, 0);
    } else if (count > 0) {
      run(count,
          {&body, [](const void* erased, int task, int worker) { (*static_cast<const Body*>(erased))(task, worker); }});
    }
  }

 private:
  static constexpr size_t kCacheLine = 64;

  struct Loop {
    const void* body = nullptr;
    void (*call)(const void* body, int task, int worker) = nullptr;
  };
  struct alignas(8) Tasks {
    int begin = 0;
    int end = 0;
  };
  struct alignas(kCacheLine) Share {
    std::atomic<Tasks> left{Tasks{}};
  };

  void run(int count, Loop loop);
  void work(int worker);
  void serve(int worker);

  std::vector<Share> shares_;
  std::vector<std::thread> threads_;

  alignas(kCacheLine) Loop loop_;  ///< Read only by a worker that holds an unfinished task.
  std::atomic<uint64_t> generation_ = 0;
  std::atomic<bool> stopping_ = false;
  alignas(kCacheLine) std::atomic<int> unfinished_ = 0;

  alignas(kCacheLine) std::atomic<int> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
};

}  // namespace tercel::cpu
