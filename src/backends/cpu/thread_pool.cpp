#include "backends/cpu/thread_pool.hpp"

#include <hwy/cache_control.h>

#include <chrono>

namespace tercel::cpu {
namespace {

using Clock = std::chrono::steady_clock;

/// Long enough to bridge the gap between two layers; after it, an idle pool costs nothing.
constexpr auto kTimeBeforeSleep = std::chrono::microseconds(500);

/// Polls for a few microseconds, then offers the core to any other thread that needs it.
template <typename Condition>
bool poll(const Condition& holds) {
  for (int attempt = 0; attempt < 256; ++attempt) {
    if (holds()) return true;
    hwy::Pause();
  }
  std::this_thread::yield();
  return false;
}

}  // namespace

ThreadPool::ThreadPool(int size) : shares_(size) {
  for (int worker = 1; worker < size; ++worker) threads_.emplace_back([this, worker] { serve(worker); });
}

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    ++generation_;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::run(int count, Loop loop) {
  loop_ = loop;
  unfinished_.store(count, std::memory_order_relaxed);
  const auto boundary = [&](int64_t worker) { return static_cast<int>(count * worker / size()); };
  for (int worker = 0; worker < size(); ++worker) {
    shares_[worker].left.store({boundary(worker), boundary(worker + 1)}, std::memory_order_release);
  }
  ++generation_;
  if (sleepers_ > 0) {
    const std::lock_guard lock(mutex_);
    wake_.notify_all();
  }
  work(0);
  while (!poll([this] { return unfinished_.load(std::memory_order_acquire) == 0; })) {
  }
}

void ThreadPool::work(int worker) {
  int finished = 0;
  for (int distance = 0; distance < size(); ++distance) {
    std::atomic<Tasks>& share = shares_[(worker + distance) % size()].left;
    const bool own = distance == 0;
    for (Tasks left = share.load(std::memory_order_relaxed); left.begin < left.end;) {
      const Tasks rest = own ? Tasks{left.begin + 1, left.end} : Tasks{left.begin, left.end - 1};
      if (!share.compare_exchange_weak(left, rest, std::memory_order_acquire, std::memory_order_relaxed)) continue;
      loop_.call(loop_.body, own ? left.begin : rest.end, worker);
      ++finished;
      left = rest;
    }
  }
  if (finished > 0) unfinished_.fetch_sub(finished, std::memory_order_release);
}

void ThreadPool::serve(int worker) {
  uint64_t seen = 0;
  const auto called = [&] { return generation_ != seen; };
  while (!stopping_) {
    const auto bedtime = Clock::now() + kTimeBeforeSleep;
    while (!poll(called)) {
      if (Clock::now() < bedtime) continue;
      std::unique_lock lock(mutex_);
      ++sleepers_;
      wake_.wait(lock, called);
      --sleepers_;
    }
    seen = generation_;
    work(worker);
  }
}

}  // namespace tercel::cpu
