#pragma once

#include <chrono>

namespace tercel::perception {

using Clock = std::chrono::steady_clock;

inline double seconds(Clock::duration span) { return std::chrono::duration<double>(span).count(); }
inline double milliseconds(Clock::duration span) { return 1000 * seconds(span); }
inline Clock::duration duration_of(double seconds) {
  return std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

}  // namespace tercel::perception
