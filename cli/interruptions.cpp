#include "interruptions.hpp"

#include <atomic>
#include <chrono>
#include <csignal>

namespace tercel::cli {
namespace {

using Clock = std::chrono::steady_clock;

std::atomic<Clock::time_point> first_signal;
std::atomic<void (*)()> listener;

void handle(int signal) {
  const Clock::time_point now = Clock::now();
  if (Clock::time_point first; first_signal.compare_exchange_strong(first, now)) {
    if (const auto tell = listener.load()) tell();
  } else if (now - first > std::chrono::seconds(1)) {
    // Any sooner, it is the same request again: `timeout` signals both its child and their group.
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }
}

}  // namespace

void catch_interruptions(void (*also)()) {
  listener = also;
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, handle);
}

bool was_interrupted() { return first_signal.load() != Clock::time_point(); }

}  // namespace tercel::cli
