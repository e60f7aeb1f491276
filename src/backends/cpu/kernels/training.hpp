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

/// sums[r][c] += sum over p < count of left[starts[p] + r] * panel[p][c]. The rows of the panel and of the sums are
/// `width` floats: whole vectors, and no more than TrainingKernels::outer_columns.
struct OuterProducts {
  const float* left = nullptr;
  const int* starts = nullptr;
  int count = 0;
  int rows = 0;
  const float* panel = nullptr;
  int width = 0;
  float* sums = nullptr;
  ptrdiff_t ahead = 0;  ///< From each start to memory that is worth prefetching.
};

/// Training uses one Winograd form, with 4 x 4 outputs and stride 1: this index into kWinogradForms.
inline constexpr int kTrainingForm = 2;

/// A square of an output's gradient g, to be replaced by A g A^T. Pixels outside the given rows and columns are zeros.
struct GradientTile {
  const float* corner = nullptr;
  ptrdiff_t row_step = 0;
  ptrdiff_t column_step = 0;
  int rows = 0;
  int columns = 0;
  int channels = 0;

  float* transformed = nullptr;  ///< [position][channel], padded with zeros to whole vectors.
  ptrdiff_t position_step = 0;
};

/// The kernels that only training needs. Rows are contiguous, and a result may overwrite its first operand.
struct TrainingKernels {
  void (*gate)(const Slopes& slopes, Matrix<const float> gradient, Matrix<const float> value, Matrix<float> to,
               ptrdiff_t rows, ptrdiff_t columns);
  void (*dropout)(const DropoutRule& rule, float key, const float* from, float* to, int64_t begin, int64_t end);
  void (*update)(const UpdateRule& rule, const UpdateOperands& operands, int64_t begin, int64_t end);
  void (*scatter)(const Scatter& scatter);
  void (*transform_gradient)(const GradientTile& tile);
  void (*add_outer_products)(const OuterProducts& work);
  int outer_columns;
};

}  // namespace tercel::cpu
