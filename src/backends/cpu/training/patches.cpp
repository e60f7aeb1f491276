#include "backends/cpu/training/patches.hpp"

namespace tercel::cpu {

Patches::Patches(const Window& window, int64_t groups, const View& image, const Shape& places)
    : depth(image.shape[1] / groups), run_taps(window[1].dilation * image.pitch() == depth ? window[1].size : 1) {
  const auto offset = [&](int64_t y, int64_t x) { return static_cast<int>(y * image.strides[2] + x * image.pitch()); };
  for_each_index({places[0], places[2], places[3]}, [&](const auto& at) {
    starts.push_back(at[0] * image.strides[0] + offset(at[1] * window[0].stride, at[2] * window[1].stride));
  });
  for_each_index({window[0].size, window[1].size / run_taps}, [&](const auto& tap) {
    runs.push_back(offset(tap[0] * window[0].dilation, tap[1] * window[1].dilation));
  });
}

Ahead Patches::ahead(const float* image, Range places) const {
  if (places.end > std::ssize(starts)) return {};
  const int first = starts[places.begin];
  return {image + first + runs.back(), (starts[places.end - 1] - first) * ptrdiff_t{sizeof(float)}};
}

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
