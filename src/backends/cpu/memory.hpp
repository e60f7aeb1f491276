#pragma once

#include <algorithm>
#include <cstddef>
#include <memory_resource>
#include <span>

namespace tercel::cpu {

/// Memory that is freed all at once, on huge pages where the system has them: streaming weights and walking images
/// down their columns otherwise spends much of its time in the page tables.
class Arena {
 public:
  Arena();

  /// Aligned to a cache line, and not initialised.
  template <typename T>
  std::span<T> allocate(size_t count) {
    return {static_cast<T*>(blocks_.allocate(count * sizeof(T), kAlignment)), count};
  }

  template <typename T>
  std::span<T> zeros(size_t count) {
    const std::span<T> elements = allocate<T>(count);
    std::fill(elements.begin(), elements.end(), T{});
    return elements;
  }

  static constexpr size_t kAlignment = 64;

 private:
  std::pmr::monotonic_buffer_resource blocks_;
};

}  // namespace tercel::cpu
