#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/kernels/movement.hpp"

namespace tercel {
struct Slopes;
struct DropoutRule;
struct UpdateRule;
struct UpdateOperands;
}  // namespace tercel

namespace tercel::cpu {

/// Rows of `columns` floats, each added to the memory at `to + starts[row]`, where they may overlap.
struct Scatter {
  Matrix<const float> from;
  float* to = nullptr;
  const int* starts = nullptr;
  int rows = 0;
  int columns = 0;
};

/// The kernels that only training needs. Rows are contiguous, and a result may overwrite its first operand.
struct TrainingKernels {
  void (*gate)(const Slopes& slopes, Matrix<const float> gradient, Matrix<const float> value, Matrix<float> to,
               ptrdiff_t rows, ptrdiff_t columns);
  void (*dropout)(const DropoutRule& rule, float key, const float* from, float* to, int64_t begin, int64_t end);
  void (*update)(const UpdateRule& rule, const UpdateOperands& operands, int64_t begin, int64_t end);
  void (*scatter)(const Scatter& scatter);
};

}  // namespace tercel::cpu
