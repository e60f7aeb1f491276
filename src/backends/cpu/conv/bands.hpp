#pragma once

#include <cstdint>
#include <vector>

#include "backends/cpu/kernels/kernels.hpp"

namespace tercel::cpu {

/// Columns that one Product computes.
struct Band {
  int64_t group = 0;
  int64_t first = 0;  ///< Within the group.
  int64_t columns = 0;
  int64_t width = 0;  ///< In whole vectors.
};

/// Cuts each group's `columns` into bands of nearly equal width.
std::vector<Band> cut_bands(int64_t groups, int64_t columns, const Kernels& kernels);
/// The same for add_outer_products().
std::vector<Band> cut_outer_bands(int64_t groups, int64_t columns, const Kernels& kernels);

/// Copies `rows` of a band into a panel, with zeros beyond its columns.
void fill_panel(const Kernels& kernels, Matrix<const float> from, int64_t rows, const Band& band, float* panel);

}  // namespace tercel::cpu
