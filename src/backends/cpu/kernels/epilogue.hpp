#pragma once

#include <cstddef>

#include "ops/unary_math.hpp"

namespace tercel::cpu {

/// A function of one element. The identity and Relu are given as Clip, which kernels apply in their registers.
struct Function {
  UnaryKind kind = UnaryKind::Clip;
  float alpha = -__builtin_inff();
  float beta = __builtin_inff();
};

/// Applies, one by one, a function that has no vector form.
void apply_plainly(const Function& function, float* values, int count);

/// What becomes of a layer's sums: output = last(first(sums) + residual). The default changes nothing.
struct Epilogue {
  Function first;
  Function last;  ///< Applies only where there is a residual.
};

/// Where rows of results go. A row is a pixel's channels.
struct Output {
  float* data = nullptr;
  ptrdiff_t pitch = 0;
  const float* residual = nullptr;
  ptrdiff_t residual_pitch = 0;
  Epilogue epilogue;

  [[nodiscard, gnu::always_inline]] Output at(ptrdiff_t row, ptrdiff_t column) const {
    return {data + row * pitch + column, pitch,
            residual != nullptr ? residual + row * residual_pitch + column : nullptr, residual_pitch, epilogue};
  }
};

/// Sends `rows` by `columns` sums through the epilogue to `output`, from its row `row` and column `column` on.
using Finish = void(const float* sums, ptrdiff_t sums_pitch, int rows, int columns, const Output& output, ptrdiff_t row,
                    ptrdiff_t column);

}  // namespace tercel::cpu
