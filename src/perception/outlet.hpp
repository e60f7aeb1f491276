#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>

#include "base/log.hpp"
#include "perception/clock.hpp"

namespace tercel::perception {

/// A short queue before a thread that writes, so that the loop never does.
class Outlet {
 public:
  /// Throws if it fails. Gives up waiting when it is told to stop.
  using Job = std::function<void(const std::stop_token&)>;

  struct Options {
    size_t capacity = 256;
    size_t live_capacity = capacity;  ///< Less for a reader, to whom old results are useless.
    bool has_reader = false;          ///< Whether another process sets the pace, and so may halt it for good.
    std::function<void(std::string_view)> report = [](std::string_view) {};  ///< Told why a job was lost.
  };

  /// While `hurry` is set, nothing waits long for a reader.
  Outlet(Options options, const std::atomic<bool>& hurry);

  /// If the queue is full, a `live` job takes the oldest one's place. Any other waits, unless the reader has halted.
  void offer(Job job, bool live);
  /// Waits for the jobs on the same terms, and ends the thread.
  void close(bool live);

  [[nodiscard]] int64_t lost() const { return lost_; }
  /// Whether one was lost by a failure, or was not live.
  [[nodiscard]] bool failed() const { return failed_; }

 private:
  void work(const std::stop_token& stop);
  void lose(size_t jobs, std::string_view why, bool failure);
  /// Until `done`, or until the reader has been idle for too long, or `grace` after it is told to hurry.
  void wait(std::unique_lock<std::mutex>& lock, Clock::duration grace, bool hurry, const std::function<bool()>& done);

  Options options_;
  const std::atomic<bool>& hurry_;
  std::atomic<int64_t> lost_ = 0;
  std::atomic<bool> failed_ = false;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Job> jobs_;
  bool busy_ = false;
  Clock::time_point progress_;
  std::jthread thread_;
};

/// The log, kept off the caller's thread, as standard error can block too.
class Journal {
 public:
  explicit Journal(const std::atomic<bool>& hurry) : outlet_({}, hurry) {}
  ~Journal() { outlet_.close(/*live=*/true); }

  void write(log::Level level, std::string message);
  /// Writes "subject: message", but of one subject and `kind` only once in a few seconds.
  void warn(std::string_view subject, std::string_view kind, std::string_view message);

 private:
  Outlet outlet_;
  std::mutex mutex_;
  std::map<std::string, Clock::time_point> quiet_until_;
};

}  // namespace tercel::perception
