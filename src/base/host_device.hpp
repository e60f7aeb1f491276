#pragma once

// Marks mathematics that the reference, the CPU kernels and the CUDA kernels share. Such headers stay within C++20.
#ifdef __CUDACC__
#define TERCEL_HOST_DEVICE __host__ __device__
#else
#define TERCEL_HOST_DEVICE
#endif

namespace tercel {

/// For a `value` of zero or more.
template <typename Value, typename Divisor>
TERCEL_HOST_DEVICE constexpr auto ceil_div(Value value, Divisor divisor) {
  return (value + divisor - 1) / divisor;
}

template <typename Value, typename Multiple>
TERCEL_HOST_DEVICE constexpr auto round_up(Value value, Multiple multiple) {
  return ceil_div(value, multiple) * multiple;
}

}  // namespace tercel
