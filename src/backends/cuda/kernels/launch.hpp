#pragma once

#include <vector_types.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <vector>

#include "base/host_device.hpp"

namespace tercel::cuda {

/// What the kernels need to know of the card, and of the code that this build has for it.
struct Capabilities {
  int multiprocessors = 0;
  int shared_bytes = 0;           ///< The most shared memory that one block may have.
  bool mma = false;               ///< mma.sync and cp.async, from Ampere on.
  bool dependent_launch = false;  ///< A kernel may start while its predecessor ends, from Hopper on.
  bool wgmma = false;             ///< Hopper's wgmma and TMA.
  bool integrated = false;        ///< It shares the host's memory, as a Jetson does.
};

/// A kernel with its arguments, ready to become a node of a CUDA graph. Every kernel takes one struct.
struct Launch {
  const void* kernel = nullptr;
  dim3 grid;
  dim3 block;
  int shared_bytes = 0;
  int cluster = 1;  ///< Blocks along x that see each other's shared memory.
  std::vector<std::byte> arguments;
  /// In place of a kernel of ours: a user's function that puts work on a stream.
  std::function<void(void* stream)> foreign;
};

template <typename Arguments>
Launch make_launch(void (*kernel)(Arguments), const Arguments& arguments, dim3 grid, dim3 block, int shared_bytes = 0) {
  Launch launch{reinterpret_cast<const void*>(kernel), grid, block, shared_bytes};
  launch.arguments.resize(sizeof arguments);
  std::memcpy(launch.arguments.data(), &arguments, sizeof arguments);
  return launch;
}

/// A launch of at least `threads` threads, numbered by thread_number().
template <typename Arguments>
Launch make_flat_launch(void (*kernel)(Arguments), const Arguments& arguments, int64_t threads) {
  const int block = threads < 65536 ? 128 : 256;  // Small blocks spread little work over more multiprocessors.
  return make_launch(kernel, arguments, dim3(threads > 0 ? ceil_div(threads, block) : 1), dim3(block));
}

/// Divides numbers below 2^31 by multiplying: n / d = (n * ceil(2^(31 + s) / d)) >> (31 + s), where 2^s >= d.
class Divisor {
 public:
  Divisor() = default;
  explicit Divisor(int divisor) : divisor_(divisor > 0 ? divisor : 1) {
    while ((int64_t{1} << (shift_ - 31)) < divisor_) ++shift_;
    multiplier_ = static_cast<uint32_t>(ceil_div(uint64_t{1} << shift_, static_cast<uint64_t>(divisor_)));
  }

  [[nodiscard]] TERCEL_HOST_DEVICE int value() const { return divisor_; }

  /// Divides `number` in place and returns the remainder, which peels the fastest coordinate off a flat index.
  TERCEL_HOST_DEVICE int peel(int& number) const {
    const int quotient = static_cast<int>((uint64_t{multiplier_} * static_cast<uint32_t>(number)) >> shift_);
    const int remainder = number - quotient * divisor_;
    number = quotient;
    return remainder;
  }

 private:
  int divisor_ = 1;
  uint32_t multiplier_ = uint32_t{1} << 31;
  int shift_ = 31;
};

/// Which instructions the code loaded for the current card has, as a kernel that writes `mma`, `dependent_launch`
/// and `wgmma` into `result`. The card's own version does not tell: it may be running an older card's code.
Launch probe_instructions(Capabilities* result);

}  // namespace tercel::cuda
