#include "backends/cpu/conv/bands.hpp"

#include <algorithm>

#include "backends/cpu/workshop.hpp"

namespace tercel::cpu {
namespace {

std::vector<Band> cut(int64_t groups, int64_t columns, int64_t lanes, int64_t most_columns) {
  const Range vectors{0, ceil_div(columns, lanes)};
  const int64_t count = ceil_div(columns, most_columns);
  std::vector<Band> bands;
  for (int64_t index = 0; index < groups * count; ++index) {
    const Range own = vectors.piece(index % count, count);
    const int64_t first = own.begin * lanes;
    const int64_t width = own.size() * lanes;
    bands.push_back({index / count, first, std::min(width, columns - first), width});
  }
  return bands;
}

}  // namespace

std::vector<Band> cut_bands(int64_t groups, int64_t columns, const Kernels& kernels) {
  return cut(groups, columns, kernels.lanes, kernels.panel_columns);
}

std::vector<Band> cut_outer_bands(int64_t groups, int64_t columns, const Kernels& kernels) {
  return cut(groups, columns, kernels.lanes, kernels.training.outer_columns);
}

void fill_panel(const Kernels& kernels, Matrix<const float> from, int64_t rows, const Band& band, float* panel) {
  if (band.columns < band.width) std::fill_n(panel, rows * band.width, 0.0F);
  kernels.copy_matrix(from, {panel, band.width}, rows, band.columns);
}

}  // namespace tercel::cpu
