// The compiler vectorises the shared definitions.

#include "backends/cpu/kernels/training.hpp"

#include "backends/cpu/kernels/simd.hpp"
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

}  // namespace

TrainingKernels training_kernels() { return {gate, dropout, update, scatter}; }

}  // namespace tercel::cpu::TERCEL_ISA
