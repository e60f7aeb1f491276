#include "backends/cpu/kernels/arithmetic.hpp"

#include "backends/cpu/kernels/math.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

/// Calls `use(operation, neutral element)` for the operations that can fold.
template <typename Use>
HWY_INLINE void with_fold(BinaryKind kind, const Use& use) {
  switch (kind) {
    case BinaryKind::Add: return use([](Floats a, Floats b) { return a + b; }, 0.0F);
    case BinaryKind::Mul: return use([](Floats a, Floats b) { return a * b; }, 1.0F);
    case BinaryKind::Min: return use([](Floats a, Floats b) { return least(a, b); }, kInfinity);
    default: return use([](Floats a, Floats b) { return greatest(a, b); }, -kInfinity);
  }
}

/// Folds `term(x)` over a row, and gives the result in every lane.
template <typename Operation, typename Term>
HWY_INLINE Floats fold_row(const float* row, ptrdiff_t count, const Operation& operation, float neutral,
                           const Term& term) {
  // Blocks are folded apart, which keeps the rounding error of a long sum small.
  constexpr ptrdiff_t kBlock = 64 * kLanes;
  Floats total = splat(neutral);
  for (ptrdiff_t first = 0; first < count; first += kBlock) {
    Floats partial = splat(neutral);
    for_each_vector(HWY_MIN(kBlock, count - first), [&](ptrdiff_t i, const auto& access) {
      const auto inside = hn::FirstN(kFloats, HWY_MIN(kLanes, count - first - i));
      partial = operation(partial, hn::IfThenElse(inside, term(access.load(row + first + i)), splat(neutral)));
    });
    total = operation(total, partial);
  }
  TERCEL_UNROLL for (int round = 1; round < kLanes; round *= 2) {
    total = operation(hn::ConcatEven(kFloats, total, total), hn::ConcatOdd(kFloats, total, total));
  }
  return total;
}

template <typename Term>
HWY_INLINE Floats sum_row(const float* row, ptrdiff_t count, const Term& term) {
  return fold_row(row, count, [](Floats a, Floats b) { return a + b; }, 0, term);
}

template <typename Map>
HWY_INLINE void map_row(const float* from, float* to, ptrdiff_t count, const Map& map) {
  for_each_vector(count, [&](ptrdiff_t i, const auto& access) { access.store(map(access.load(from + i)), to + i); });
}

constexpr auto kItself = [](Floats x) { return x; };

}  // namespace

HWY_FLATTEN void combine(BinaryKind kind, Matrix<const float> a, Matrix<const float> b, Matrix<float> to,
                         ptrdiff_t rows, ptrdiff_t columns) {
  const auto loop = [&](const auto& operation, float /*neutral*/) {
    for (ptrdiff_t row = 0; row < rows; ++row) {
      for_each_vector(columns, [&](ptrdiff_t column, const auto& access) {
        const auto read = [&](const Matrix<const float>& operand) {
          const float* const values = operand.data + row * operand.row_stride;
          return operand.column_stride == 0 ? splat(*values) : access.load(values + column);
        };
        access.store(operation(read(a), read(b)), to.data + row * to.row_stride + column);
      });
    }
  };
  switch (kind) {
    case BinaryKind::Sub: return loop([](Floats x, Floats y) { return x - y; }, 0);
    case BinaryKind::Div: return loop([](Floats x, Floats y) { return x / y; }, 0);
    default: return with_fold(kind, loop);
  }
}

HWY_FLATTEN void fold_rows(const Fold& fold) {
  with_fold(fold.kind, [&](const auto& operation, float neutral) {
    for (ptrdiff_t row = 0; row < fold.rows; ++row) {
      fold.to[row] =
          fold.scale * hn::GetLane(fold_row(fold.from + row * fold.pitch, fold.columns, operation, neutral, kItself));
    }
  });
}

HWY_FLATTEN void fold_columns(const Fold& fold) {
  constexpr ptrdiff_t kBlock = 64;  // Rows that stay in cache while their vectors take turns.
  with_fold(fold.kind, [&](const auto& operation, float neutral) {
    for (ptrdiff_t first = 0; first < fold.rows; first += kBlock) {
      const ptrdiff_t end = HWY_MIN(first + kBlock, fold.rows);
      for_each_vector(fold.columns, [&](ptrdiff_t column, const auto& access) {
        Floats result = splat(neutral);
        for (ptrdiff_t row = first; row < end; ++row)
          result = operation(result, access.load(fold.from + row * fold.pitch + column));
        if (first > 0) result = operation(result, access.load(fold.to + column));
        access.store(end == fold.rows ? result * splat(fold.scale) : result, fold.to + column);
      });
    }
  });
}

HWY_FLATTEN void softmax_row(const float* from, float* to, ptrdiff_t count) {
  const Floats peak = fold_row(from, count, at_least, -kInfinity, kItself);
  map_row(from, to, count, [&](Floats x) { return exp(x - peak); });
  const Floats scale = splat(1) / sum_row(to, count, kItself);
  map_row(to, to, count, [&](Floats x) { return x * scale; });
}

HWY_FLATTEN void softmax_columns(const float* from, float* to, ptrdiff_t pitch, ptrdiff_t rows, ptrdiff_t columns) {
  for_each_vector(columns, [&](ptrdiff_t column, const auto& access) {
    const ptrdiff_t end = column + rows * pitch;
    Floats peak = splat(-kInfinity);
    for (ptrdiff_t i = column; i < end; i += pitch) peak = at_least(peak, access.load(from + i));
    Floats total = zeros();
    for (ptrdiff_t i = column; i < end; i += pitch) {
      const Floats share = exp(access.load(from + i) - peak);
      access.store(share, to + i);
      total += share;
    }
    const Floats scale = splat(1) / total;
    for (ptrdiff_t i = column; i < end; i += pitch) access.store(access.load(to + i) * scale, to + i);
  });
}

HWY_FLATTEN void normalise_row(const float* from, float* to, ptrdiff_t count, float epsilon) {
  const Floats size = splat(static_cast<float>(count));
  const Floats mean = sum_row(from, count, kItself) / size;
  const Floats variance = sum_row(from, count, [&](Floats x) { return (x - mean) * (x - mean); }) / size;
  const Floats scale = splat(1) / hn::Sqrt(variance + splat(epsilon));
  map_row(from, to, count, [&](Floats x) { return (x - mean) * scale; });
}

}  // namespace tercel::cpu::TERCEL_ISA
