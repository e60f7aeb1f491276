#pragma once

#include <cstddef>

#include "backends/cpu/kernels/movement.hpp"
#include "ops/binary_math.hpp"

namespace tercel::cpu {

/// Whether Combine has this operation.
[[gnu::always_inline]] constexpr bool has_vector_form(BinaryKind kind) { return kind <= BinaryKind::Max; }

/// to = a (operation) b. The operands' column strides are 1, or 0 to broadcast; the target's is 1.
using Combine = void(BinaryKind kind, Matrix<const float> a, Matrix<const float> b, Matrix<float> to, ptrdiff_t rows,
                     ptrdiff_t columns);

/// Folds each row into one element, or each column, by Add, Mul, Min or Max, and multiplies the results by `scale`.
struct Fold {
  BinaryKind kind = BinaryKind::Add;
  float scale = 1;
  const float* from = nullptr;
  ptrdiff_t pitch = 0;
  ptrdiff_t rows = 0;
  ptrdiff_t columns = 0;
  float* to = nullptr;  ///< The results are contiguous.
};

using FoldMatrix = void(const Fold& fold);

/// Both work on a contiguous row.
using SoftmaxRow = void(const float* from, float* to, ptrdiff_t count);
using NormaliseRow = void(const float* from, float* to, ptrdiff_t count, float epsilon);
/// The softmax of each column; source and target have the same pitch.
using SoftmaxColumns = void(const float* from, float* to, ptrdiff_t pitch, ptrdiff_t rows, ptrdiff_t columns);

}  // namespace tercel::cpu
