#include "backends/cpu/thread_pool.hpp"

#include <gtest/gtest.h>

#include <chrono>
#include <latch>

namespace tercel::cpu {
namespace {

TEST(ThreadPool, RunsEachTaskOnceAndEachWorkerAlone) {
  for (const int size : {1, 2, 7}) {
    ThreadPool pool(size);
    std::vector<std::atomic<int>> busy(size);
    for (int loop = 0; loop < 2000; ++loop) {
      std::vector<int> visits(loop % 23);
      pool.for_each(loop % 23, [&](int task, int worker) {
        EXPECT_EQ(busy[worker]++, 0);
        ++visits[task];
        --busy[worker];
      });
      ASSERT_EQ(visits, std::vector<int>(loop % 23, 1));
    }
  }
}

TEST(ThreadPool, SleepingWorkersWakeUp) {
  ThreadPool pool(3);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  std::latch all_running(3);
  std::vector<int> tasks_of_worker(3);
  pool.for_each(3, [&](int /*task*/, int worker) {
    ++tasks_of_worker[worker];
    all_running.arrive_and_wait();
  });
  EXPECT_EQ(tasks_of_worker, std::vector<int>(3, 1));
}

TEST(ThreadPool, OthersTakeTheShareOfAStalledWorker) {
  ThreadPool pool(2);
  std::latch others_done(9);
  std::vector<int> worker_of_task(10);
  pool.for_each(10, [&](int task, int worker) {
    worker_of_task[task] = worker;
    task == 0 ? others_done.wait() : others_done.count_down();
  });
  EXPECT_EQ(worker_of_task[4], 1);
}

}  // namespace
}  // namespace tercel::cpu
