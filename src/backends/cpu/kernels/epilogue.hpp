#pragma once

#include <cstddef>

#include "ops/unary_math.hpp"

namespace tercel::cpu {

/// A function of one element. The identity and Relu are given as Clip, which kernels apply in their registers.
struct Function {
  UnaryKind kind = UnaryKind::Clip;
  float alpha = -__builtin_inff();
  float beta = __builtin_inff();
  bool rough = false;  ///< Whether an error of 1e-4 will do.
};

/// Applies, one by one, a function that has no vector form.
void apply_plainly(const Function& function, float* values, int count);

/// Ties an image's bytes to reals, channel by channel: real = (byte - zero) * factor when reading, and
/// byte = round(real * factor + zero) when writing. The tables are padded. They are null for an image of floats.
struct ByteScale {
  const float* factors = nullptr;
  const float* zeros = nullptr;

  [[nodiscard, gnu::always_inline]] bool is_set() const { return factors != nullptr; }
  [[nodiscard, gnu::always_inline]] ptrdiff_t element_bytes() const { return is_set() ? 1 : sizeof(float); }
  [[nodiscard, gnu::always_inline]] ByteScale from(ptrdiff_t channel) const {
    return is_set() ? ByteScale{factors + channel, zeros + channel} : *this;
  }
};

/// What becomes of a layer's sums: output = last(first(sums) + residual). The default changes nothing.
struct Epilogue {
  Function first;
  Function last;  ///< Applies only where there is a residual.
  ByteScale residual;
  ByteScale output;
};

/// Where rows of results go. A row is a pixel's channels. Pitches count elements.
struct Output {
  void* data = nullptr;
  ptrdiff_t pitch = 0;
  const void* residual = nullptr;
  ptrdiff_t residual_pitch = 0;
  Epilogue epilogue;

  [[nodiscard, gnu::always_inline]] void* target(ptrdiff_t row, ptrdiff_t column) const {
    return static_cast<char*>(data) + (row * pitch + column) * epilogue.output.element_bytes();
  }
  [[nodiscard, gnu::always_inline]] const void* addend(ptrdiff_t row, ptrdiff_t column) const {
    if (residual == nullptr) return nullptr;
    return static_cast<const char*>(residual) + (row * residual_pitch + column) * epilogue.residual.element_bytes();
  }
  [[nodiscard, gnu::always_inline]] Output at(ptrdiff_t row, ptrdiff_t column) const {
    return {target(row, column),
            pitch,
            addend(row, column),
            residual_pitch,
            {epilogue.first, epilogue.last, epilogue.residual.from(column), epilogue.output.from(column)}};
  }
};

/// Sends `rows` by `columns` sums through the epilogue to `output`, from its row `row` and column `column` on.
using Finish = void(const float* sums, ptrdiff_t sums_pitch, int rows, int columns, const Output& output, ptrdiff_t row,
                    ptrdiff_t column);

}  // namespace tercel::cpu
