#pragma once

#include <optional>
#include <vector>

#include "backends/fpga/inference/designs.hpp"
#include "ops/window.hpp"

namespace tercel::fpga {

/// A core with the memory system that its programs are planned for.
struct Machine : Geometry {
  double bytes_per_cycle = 0;
  double latency = 0;

  /// The cycles for which a descriptor holds up the next, if it moves that many beats in that many pieces.
  [[nodiscard]] double transfer_cycles(int64_t beats, int64_t pieces) const;
  /// Those of a computation, with that many passes over each run of each block of filters.
  [[nodiscard]] double compute_cycles(int64_t runs, int64_t passes, int64_t filters, int64_t result_bytes) const;
};

/// Pixels of bytes or floats in the shared memory.
struct Image {
  uint32_t address = 0;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t pitch = 0;  ///< In bytes, as is the next.
  int64_t row_pitch = 0;

  [[nodiscard]] uint32_t at(int64_t row, int64_t column) const {
    return address + static_cast<uint32_t>(row * row_pitch + column * pitch);
  }
};

/// A dense convolution or a maximum: all of a layer, or some of its groups or columns.
struct Job {
  Window window;
  int64_t channels = 0;
  int64_t filters = 0;
  bool maximum = false;
  int64_t folded_taps = 1;  ///< The layer's input pixels that make one of this job's.
  int64_t result_bytes = 1;
  Image input;
  Image output;
  std::optional<Image> residual;

  // In the program.
  uint32_t weights = 0;
  uint32_t records = 0;
  uint32_t padding = 0;
  uint32_t table = 0;

  [[nodiscard]] int64_t words(const Geometry& core) const;
  [[nodiscard]] int64_t passes(const Geometry& core) const { return window[0].size * window[1].size * words(core); }
  /// For each filter, the padding included.
  [[nodiscard]] int64_t weight_bytes(const Geometry& core) const { return (maximum ? 1 : passes(core)) * core.side; }
  /// Whether the on-chip memories hold one window, and one block of filters.
  [[nodiscard]] bool fits(const Geometry& core) const;
};

/// A pass takes as long for three channels as for a word of them. So where narrow pixels touch, as in a stem, each row
/// of a window is read as one pixel; the columns at the edges, which need padding, become jobs of their own.
std::vector<Job> fold_narrow_pixels(const Job& job, const Geometry& core);

/// The share of a job's results that one computation makes.
struct Tiling {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t filters = 0;
  bool filters_outermost = false;  ///< Whether weights stay while the inputs pass, or the other way round.
};

/// The one of the fewest estimated cycles. The job must fit.
Tiling choose_tiling(const Job& job, const Machine& machine);

}  // namespace tercel::fpga
