#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <vector>

namespace tercel::cli {

using Clock = std::chrono::steady_clock;
using Times = std::vector<double>;

inline double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

/// The least time that at least this share of the runs did not exceed.
inline double percentile(Times times, double share) {
  std::ranges::sort(times);
  return times.at(std::max<size_t>(static_cast<size_t>(std::ceil(share * static_cast<double>(times.size()))), 1) - 1);
}

}  // namespace tercel::cli
