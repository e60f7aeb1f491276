#include "perception/outlet.hpp"

#include <csignal>

namespace tercel::perception {
namespace {

using namespace std::chrono_literals;

constexpr auto kHalted = 10s;  // A reader that takes nothing for this long is absent.
constexpr auto kLastChance = 1s;
constexpr std::string_view kNotRead = "results are not being read, and the oldest are dropped";

/// A write to a closed pipe or past a limit on files then fails, where it would have ended the process.
void block_write_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGPIPE, SIGXFSZ}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

}  // namespace

Outlet::Outlet(Options options, const std::atomic<bool>& hurry)
    : options_(std::move(options)), hurry_(hurry), thread_([this](const std::stop_token& stop) { work(stop); }) {}

void Outlet::wait(std::unique_lock<std::mutex>& lock, Clock::duration grace, bool hurry,
                  const std::function<bool()>& done) {
  // A signal handler can set `hurry_`, but cannot wake this.
  constexpr auto kGlance = 20ms;
  Clock::time_point deadline = Clock::time_point::max();
  while (!done()) {
    const Clock::time_point now = Clock::now();
    if (hurry || hurry_) deadline = std::min(deadline, now + grace);
    if (options_.has_reader && now >= std::min(deadline, progress_ + kHalted)) return;
    changed_.wait_for(lock, kGlance);
  }
}

void Outlet::offer(Job job, bool live) {
  std::unique_lock lock(mutex_);
  const size_t capacity = live ? options_.live_capacity : options_.capacity;
  if (jobs_.empty() && !busy_) progress_ = Clock::now();
  if (!live) wait(lock, 0s, /*hurry=*/false, [&] { return jobs_.size() < capacity || hurry_; });
  // The last result before a stop may overfill it.
  const bool full = jobs_.size() >= capacity + (hurry_ ? 1 : 0);
  if (full) jobs_.pop_front();
  jobs_.push_back(std::move(job));
  lock.unlock();
  changed_.notify_all();
  if (full) lose(1, options_.has_reader ? kNotRead : "writing lags, and the oldest results are dropped", !live);
}

void Outlet::close(bool live) {
  if (!thread_.joinable()) return;
  std::unique_lock lock(mutex_);
  wait(lock, kLastChance, live, [&] { return jobs_.empty() && !busy_; });
  const size_t left = jobs_.size() + (busy_ ? 1 : 0);
  jobs_.clear();
  lock.unlock();
  thread_.request_stop();
  thread_.join();
  if (left > 0) lose(left, kNotRead, !live);
}

void Outlet::lose(size_t jobs, std::string_view why, bool failure) {
  lost_ += static_cast<int64_t>(jobs);
  if (failure) failed_ = true;
  options_.report(why);
}

void Outlet::work(const std::stop_token& stop) {
  block_write_signals();
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return !jobs_.empty(); }) && !stop.stop_requested()) {
    const Job job = std::move(jobs_.front());
    jobs_.pop_front();
    busy_ = true;
    lock.unlock();
    try {
      job(stop);
    } catch (const std::exception& error) {
      lose(1, error.what(), /*failure=*/true);
    }
    lock.lock();
    busy_ = false;
    progress_ = Clock::now();
    changed_.notify_all();
  }
}

void Journal::write(log::Level level, std::string message) {
  outlet_.offer([level, text = std::move(message)](const std::stop_token&) { log::write(level, text); }, /*live=*/true);
}

void Journal::warn(std::string_view subject, std::string_view kind, std::string_view message) {
  constexpr auto kQuiet = 10s;
  const std::lock_guard lock(mutex_);
  Clock::time_point& until = quiet_until_[fmt::format("{}\n{}", subject, kind)];
  if (Clock::now() < until) return;
  until = Clock::now() + kQuiet;
  write(log::Level::Warning, fmt::format("{}: {}", subject, message));
}

}  // namespace tercel::perception
