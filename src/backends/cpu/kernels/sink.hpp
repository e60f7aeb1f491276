#pragma once

#include "backends/cpu/kernels/epilogue.hpp"
#include "backends/cpu/kernels/simd.hpp"

namespace tercel::cpu::TERCEL_ISA {

Finish finish;

/// Takes sums out of a kernel's registers, a block of at most kMostRows by kPanelColumns at a time. An epilogue made of
/// straight lines, on floats, is applied on the way. Any other waits in a buffer for finish(), which keeps the kernels
/// small.
class Sink {
 public:
  static constexpr int kMostRows = 8;
  struct HWY_ALIGN Buffer {
    float rows[kMostRows][kPanelColumns];
  };

  HWY_INLINE Sink(const Output& output, Buffer& buffer)
      : output_(output),
        buffer_(buffer),
        leaks_(output.epilogue.first.kind == UnaryKind::LeakyRelu),
        clips_(!leaks_ && is_bounded(output.epilogue.first)),
        deferred_((!leaks_ && output.epilogue.first.kind != UnaryKind::Clip) ||
                  (output.residual != nullptr && output.epilogue.last.kind != UnaryKind::Clip) ||
                  output.epilogue.residual.is_set() || output.epilogue.output.is_set()) {}

  /// Starts a block of `rows` by `columns` at the output's `row` and `column`.
  HWY_INLINE void open(ptrdiff_t row, ptrdiff_t column, int rows, int columns) {
    row_ = row;
    column_ = column;
    rows_ = rows;
    columns_ = columns;
  }

  /// Takes the block's columns from `first` on. Only the last vector may reach past the block.
  template <int kRows, int kVectors>
  HWY_INLINE void put(Floats (&sums)[kRows][kVectors], int first = 0) const {
    static_assert(kRows <= kMostRows);
    const auto each = [&](const auto& visit) {
      TERCEL_UNROLL for (int r = 0; r < kRows; ++r) {
        TERCEL_UNROLL for (int v = 0; v < kVectors; ++v) visit(sums[r][v], r, v);
      }
    };
    const auto clip = [&](const Function& bounds) {
      const Floats low = splat(bounds.alpha);
      const Floats high = splat(bounds.beta);
      each([&](Floats& sum, int, int) { sum = clamp(sum, low, high); });
    };
    if (deferred_) return each([&](Floats sum, int r, int v) { store(sum, &buffer_.rows[r][first + v * kLanes]); });

    if (clips_) clip(output_.epilogue.first);
    if (leaks_) {
      const Floats slope = splat(output_.epilogue.first.alpha);
      each([&](Floats& sum, int, int) { sum = hn::IfThenElse(sum < zeros(), sum * slope, sum); });
    }
    const int last_lanes = columns_ - first - (kVectors - 1) * kLanes;
    const Part last(last_lanes);
    if (output_.residual != nullptr) {
      const ptrdiff_t pitch = output_.residual_pitch;
      const float* const residual = static_cast<const float*>(output_.residual) + row_ * pitch + column_ + first;
      each([&](Floats& sum, int r, int v) {
        const float* const from = residual + r * pitch + v * kLanes;
        if (r < rows_) sum += v + 1 < kVectors ? load(from) : last.load(from);
      });
      clip(output_.epilogue.last);
    }
    const ptrdiff_t pitch = output_.pitch;
    float* const target = static_cast<float*>(output_.data) + row_ * pitch + column_ + first;
    each([&](Floats sum, int r, int v) {
      if (r >= rows_) return;
      // Before AVX-512, a masked store is slow even where the mask is full.
      const bool whole = v + 1 < kVectors || (HWY_TARGET != HWY_AVX3 && last_lanes >= kLanes);
      whole ? store(sum, target + r * pitch + v * kLanes) : last.store(sum, target + r * pitch + v * kLanes);
    });
  }

  HWY_INLINE void close() const {
    if (deferred_) finish(buffer_.rows[0], kPanelColumns, rows_, columns_, output_, row_, column_);
  }

 private:
  HWY_INLINE static bool is_bounded(const Function& clip) { return clip.alpha != -kInfinity || clip.beta != kInfinity; }

  const Output& output_;
  Buffer& buffer_;
  bool leaks_;
  bool clips_;
  bool deferred_;
  ptrdiff_t row_ = 0;
  ptrdiff_t column_ = 0;
  int rows_ = 0;
  int columns_ = 0;
};

/// Fetches what a block of results will add and overwrite.
HWY_INLINE void prefetch_block(const Output& output, ptrdiff_t row, int rows, int columns) {
  if (output.epilogue.output.is_set()) {  // A line holds the whole row.
    for (ptrdiff_t r = row; r < row + rows; ++r) {
      prefetch(output.target(r, 0));
      if (output.residual != nullptr) prefetch(output.addend(r, 0));
    }
    return;
  }
  constexpr int kLine = 64 / sizeof(float);
  for (ptrdiff_t r = row; r < row + rows; ++r) {
    for (int column = 0; column < columns; column += kLine) {
      prefetch(static_cast<float*>(output.data) + r * output.pitch + column);
      if (output.residual != nullptr) prefetch(output.addend(r, column));
    }
  }
}

}  // namespace tercel::cpu::TERCEL_ISA
