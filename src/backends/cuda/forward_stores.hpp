#pragma once

#include <vector>

#include "runtime/schedule.hpp"

namespace tercel::cuda {

/// Removes the copies and nearest-neighbour upsamplings of a convolution's result, or of some of its channels, by
/// having the convolution store there itself; it then no longer stores what only they read. Returns, for each step
/// that is left, the channel of the result at which each of its writes starts.
std::vector<std::vector<int>> forward_stores(Schedule& schedule);

}  // namespace tercel::cuda
