#pragma once

#include "backends/cpu/kernels/epilogue.hpp"
#include "backends/cpu/kernels/simd.hpp"

namespace tercel::cpu::TERCEL_ISA {

Finish finish;

/// Takes a small block of sums out of a kernel's registers, in whole vectors. Where the epilogue is only a clamp they
/// go straight to the output. Otherwise they wait in `buffer` for finish(), which keeps the kernels small.
class Sink {
 public:
  /// `buffer` has rows of kPanelColumns, and `columns` is no more than that.
  HWY_INLINE Sink(const Output& output, ptrdiff_t row, ptrdiff_t column, int columns, float* buffer)
      : output_(output),
        row_(row),
        column_(column),
        columns_(columns),
        direct_(output.residual == nullptr && output.epilogue.first.kind == UnaryKind::Clip && columns % kLanes == 0),
        data_(direct_ ? output.data + row * output.pitch + column : buffer),
        pitch_(direct_ ? output.pitch : kPanelColumns),
        low_(direct_ ? output.epilogue.first.alpha : -kInfinity),
        high_(direct_ ? output.epilogue.first.beta : kInfinity) {}

  HWY_INLINE void put(int row, int column, Floats sums) const {
    store(clamp(sums, splat(low_), splat(high_)), data_ + row * pitch_ + column);
  }

  HWY_INLINE void flush(int rows) const {
    if (!direct_) finish(data_, pitch_, rows, columns_, output_, row_, column_);
  }

 private:
  const Output& output_;
  ptrdiff_t row_;
  ptrdiff_t column_;
  int columns_;
  bool direct_;
  float* data_;
  ptrdiff_t pitch_;
  float low_;
  float high_;
};

}  // namespace tercel::cpu::TERCEL_ISA
