// The compiler vectorises the shared definitions.

#include "backends/cpu/kernels/training.hpp"

#include "backends/cpu/kernels/product_tiles.hpp"
#include "backends/cpu/kernels/winograd_forms.hpp"
#include "ops/training_math.hpp"

// An operand is either its result's own memory or apart from it.
#ifdef __clang__
#define TERCEL_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define TERCEL_INDEPENDENT _Pragma("GCC ivdep")
#endif

namespace tercel::cpu::TERCEL_ISA {
namespace {

void gate(const Slopes& shared, Matrix<const float> gradient, Matrix<const float> value, Matrix<float> to,
          ptrdiff_t rows, ptrdiff_t columns) {
  const Slopes slopes = shared;
  if (gradient.row_stride == columns && value.row_stride == columns && to.row_stride == columns)
    columns *= rows, rows = 1;
  for (; rows > 0; --rows) {
    TERCEL_INDEPENDENT for (ptrdiff_t i = 0; i < columns; ++i) to.data[i] =
        slopes.pass(gradient.data[i], value.data[i]);
    gradient.data += gradient.row_stride;
    value.data += value.row_stride;
    to.data += to.row_stride;
  }
}

void dropout(const DropoutRule& shared, float key, const float* from, float* to, int64_t begin, int64_t end) {
  const DropoutRule rule = shared;
  const auto last = static_cast<int>(end);
  TERCEL_INDEPENDENT for (auto i = static_cast<int>(begin); i < last; ++i) to[i] = rule.apply(from[i], key, i);
}

void update(const UpdateRule& shared_rule, const UpdateOperands& shared_operands, int64_t begin, int64_t end) {
  const UpdateRule rule = shared_rule;
  const UpdateOperands operands = shared_operands;
  const StepNumbers numbers = *operands.step;
  if (rule.adam) {
    TERCEL_INDEPENDENT for (int64_t i = begin; i < end; ++i) operands.update<true>(rule, numbers, i);
  } else {
    TERCEL_INDEPENDENT for (int64_t i = begin; i < end; ++i) operands.update<false>(rule, numbers, i);
  }
}

HWY_FLATTEN void scatter(const Scatter& work) {
  const auto [from, to, starts, rows, columns] = work;
  for (int row = 0; row < rows; ++row) {
    const float* const terms = from.data + row * from.row_stride;
    float* const sums = to + starts[row];
    for_each_vector(columns, [terms, sums](ptrdiff_t i, const auto& access) {
      access.store(access.load(sums + i) + access.load(terms + i), sums + i);
    });
  }
}

constexpr int kOuterVectors = kRegisters == 16 ? 3 : 4;

template <int kRows, int kVectors>
HWY_NOINLINE HWY_FLATTEN void add_outer_tile(const OuterProducts& work, int first) {
  float* const own = work.sums + first * kVectors * kLanes;
  Floats sums[kRows][kVectors];
  TERCEL_UNROLL for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = load(own + i * kLanes);
  const float* const left = work.left + first;
  const float* panel = work.panel;
  const ptrdiff_t ahead = work.ahead;
  for (const int *start = work.starts, *end = start + work.count; start < end; ++start, panel += kVectors * kLanes) {
    const float* const column = left + *start;
    prefetch(column + ahead);
    Floats row[kVectors];
    TERCEL_UNROLL for (int v = 0; v < kVectors; ++v) row[v] = load(panel + v * kLanes);
    TERCEL_UNROLL for (int r = 0; r < kRows; ++r) {
      const Floats factor = splat(column[r]);
      TERCEL_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::MulAdd(factor, row[v], sums[r][v]);
    }
  }
  TERCEL_UNROLL for (int i = 0; i < kRows * kVectors; ++i) store(sums[i / kVectors][i % kVectors], own + i * kLanes);
}

void add_outer_products(const OuterProducts& work) {
  with_constant<kOuterVectors>(work.width / kLanes, [&](auto vectors) {
    constexpr int kMostRows = HWY_MIN(8, (kRegisters - vectors - 1) / vectors);
    for (int first = 0, tiles = (work.rows + kMostRows - 1) / kMostRows; tiles > 0; --tiles) {
      const int height = (work.rows - first) / tiles;
      with_constant<kMostRows>(height, [&](auto rows) { add_outer_tile<rows, vectors>(work, first); });
      first += height;
    }
  });
}

constexpr ToomCook kRule = kWinogradForms[kTrainingForm].toom_cook();

/// put(i, (A g)[i]) for each point. That is the polynomial with the coefficients g, at the point.
template <typename Put>
HWY_INLINE void evaluate_at_points(const Floats (&g)[kRule.outputs], const Put& put) {
  static_assert(kRule.outputs == 4 && kRule.points == 6);
  TERCEL_UNROLL for (int i = 0; i < 4; i += 2) {
    const Floats square = splat(static_cast<float>(kRule.a[i][2]));
    const Floats point = splat(static_cast<float>(kRule.a[i][1]));
    const Floats even = hn::MulAdd(square, g[2], g[0]);
    const Floats odd = hn::MulAdd(square, g[3], g[1]);
    put(i, hn::MulAdd(point, odd, even));
    put(i + 1, hn::NegMulAdd(point, odd, even));
  }
  put(4, g[0]);
  put(5, g[3]);
}

HWY_FLATTEN void transform_gradient(const GradientTile& shared) {
  const GradientTile tile = shared;
  for_each_vector(tile.channels, [&](ptrdiff_t channel, const auto& access) {
    Floats half[kRule.points][kRule.outputs];
    TERCEL_UNROLL for (int row = 0; row < kRule.outputs; ++row) {
      Floats pixels[kRule.outputs];
      TERCEL_UNROLL for (int column = 0; column < kRule.outputs; ++column) {
        const float* const pixel = tile.corner + row * tile.row_step + column * tile.column_step + channel;
        prefetch(pixel + kRule.outputs * tile.column_step);
        pixels[column] = row < tile.rows && column < tile.columns ? access.load(pixel) : zeros();
      }
      evaluate_at_points(pixels, [&](int column, Floats value) { half[column][row] = value; });
    }
    TERCEL_UNROLL for (int column = 0; column < kRule.points; ++column) {
      evaluate_at_points(half[column], [&](int row, Floats value) {
        store(value, tile.transformed + (row * kRule.points + column) * tile.position_step + channel);
      });
    }
  });
}

}  // namespace

TrainingKernels training_kernels() {
  return {gate, dropout, update, scatter, transform_gradient, add_outer_products, kOuterVectors * kLanes};
}

}  // namespace tercel::cpu::TERCEL_ISA
