#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <vector>

#include "backends/cpu/kernels/kernels.hpp"

namespace tercel::cpu {

/// What the choice of algorithms and block sizes depends on.
struct Machine {
  const Kernels* kernels = nullptr;
  size_t cache_bytes = 0;  ///< One core's share of its second-level cache.
  int threads = 1;

  /// This computer, with the widest instruction set that it has and that TERCEL_CPU_ISA allows.
  /// With `threads` of 0, as many as the process may keep busy.
  static Machine detect(int threads);
};

/// Every instruction set that this processor can run, the widest first.
std::vector<const Kernels*> supported_kernels();

/// How many cores' worth of time the process's control groups allow it, if they set a limit.
/// `membership` is /proc/self/cgroup and `mount` is /sys/fs/cgroup.
std::optional<double> cpu_quota(const std::filesystem::path& membership, const std::filesystem::path& mount);

}  // namespace tercel::cpu
