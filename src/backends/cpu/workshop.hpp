#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "backends/cpu/machine.hpp"
#include "backends/cpu/memory.hpp"
#include "backends/cpu/thread_pool.hpp"
#include "base/host_device.hpp"

namespace tercel::cpu {

/// What preparing a layer takes.
struct Workshop {
  const Machine& machine;
  Arena& weights;    ///< Outlives the layer.
  ThreadPool& pool;  ///< For packing.

  /// A lasting copy, from any element of which a whole vector may be read.
  template <typename T = float>
  [[nodiscard]] std::span<T> padded(std::span<const float> values) const {
    const std::span<T> copy = weights.zeros<T>(values.size() + machine.kernels->lanes);
    std::copy(values.begin(), values.end(), copy.begin());
    return copy;
  }
};

struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  bool operator==(const Range&) const = default;
  [[nodiscard]] int64_t size() const { return end - begin; }
  [[nodiscard]] Range shifted(int64_t distance) const { return {begin + distance, end + distance}; }
  /// One of `count` nearly equal pieces.
  [[nodiscard]] Range piece(int64_t index, int64_t count) const {
    return {begin + size() * index / count, begin + size() * (index + 1) / count};
  }
};

/// The threads of a run, each with scratch memory of its own.
struct Workers {
  ThreadPool& pool;
  std::byte* scratch_memory = nullptr;
  size_t scratch_bytes = 0;  ///< For each worker.

  [[nodiscard]] float* scratch(int worker) const {
    return reinterpret_cast<float*>(scratch_memory + worker * scratch_bytes);
  }

  /// Calls `body(range, scratch)` on pieces of `count` items, each of which touches about `item_floats` numbers.
  template <typename Body>
  void share(int64_t count, int64_t item_floats, const Body& body) const {
    constexpr int64_t kLeastFloats = 8192;  // Less is not worth handing to another core.
    constexpr int64_t kPiecesPerWorker = 4;
    const int64_t pieces = std::min(
        {count, ceil_div(count * std::max<int64_t>(item_floats, 1), kLeastFloats), kPiecesPerWorker * pool.size()});
    pool.for_each(static_cast<int>(pieces),
                  [&](int piece, int worker) { body(Range{0, count}.piece(piece, pieces), scratch(worker)); });
  }
};

/// `count` floats, rounded up so that whatever follows them starts a cache line.
constexpr int64_t whole_lines(int64_t count) { return round_up(count, int64_t{Arena::kAlignment / sizeof(float)}); }
/// The same in an odd number of lines, so that the positions of a tile fall into different sets of the cache.
constexpr int64_t odd_lines(int64_t count) { return whole_lines(count) | whole_lines(1); }

}  // namespace tercel::cpu
