#include "backends/cpu/conv/panels.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "backends/cpu/conv/algorithms.hpp"
#include "backends/cpu/conv/bands.hpp"

namespace tercel::cpu {
namespace {

/// Rounds a matrix, and puts each `per_word` rows side by side in one row of words.
void pack_words(const float* matrix, int64_t depth, int width, int64_t per_word, float* words) {
  const auto bits = static_cast<uint32_t>(32 / per_word);
  for (int64_t first = 0; first < depth; first += per_word, words += width) {
    std::array<uint32_t, Panels::kMostColumns> row{};
    for (int64_t i = 0; i < std::min(per_word, depth - first); ++i) {
      for (int column = 0; column < width; ++column) {
        // Adding 1.5 * 2^23 leaves the nearest integer in the low bits.
        const auto rounded = std::bit_cast<uint32_t>(matrix[(first + i) * width + column] + 0x1.8p23F);
        row[column] |= (rounded & ((1U << bits) - 1)) << (i * bits);
      }
    }
    std::memcpy(words, row.data(), width * sizeof(uint32_t));
  }
}

/// The same for pairs of float16.
void pack_float16(const float* matrix, int64_t depth, int width, const Kernels& kernels, float* words) {
  for (int64_t first = 0; first < depth; first += 2, words += width) {
    std::array<float, 2 * Panels::kMostColumns> row{};
    for (int64_t i = 0; i < std::min<int64_t>(2, depth - first); ++i) {
      for (int column = 0; column < width; ++column)
        row[2 * column + i] = matrix[(first + i) * width + column] / kFloat16Unit;
    }
    kernels.convert(Conversion::FloatToHalf, row.data(), words, 2 * width / kernels.lanes);
  }
}

}  // namespace

Panels::Panels(const ConvProblem& problem, const ConvWeights& weights, int64_t matrices, int64_t depth,
               Arithmetic arithmetic, const Workshop& workshop, const Fill& fill, int64_t run_rows) {
  const Kernels& kernels = *workshop.machine.kernels;
  const int64_t per_word = terms_per_word(arithmetic, kernels);
  const bool narrow = arithmetic != Arithmetic::Float;
  const int64_t filters = problem.filters / problem.groups;
  for (const auto& [group, first, columns, width] : cut_bands(problem.groups, filters, kernels)) {
    Panel panel{.group = group,
                .first_filter = group * filters + first,
                .columns = static_cast<int>(columns),
                .width = static_cast<int>(width),
                .matrix_words = ceil_div(depth, per_word) * width};
    panel.bias = workshop.weights.zeros<float>(width).data();
    std::copy_n(weights.bias + panel.first_filter, panel.columns, panel.bias);
    if (narrow) panel.scales = workshop.weights.zeros<float>(matrices * width).data();
    if (arithmetic == Arithmetic::Int8) std::copy_n(weights.steps + panel.first_filter, panel.columns, panel.scales);
    panel.words = workshop.weights.allocate<float>(matrices * panel.matrix_words).data();
    panels_.push_back(panel);
  }

  if (has_16_bits(arithmetic)) {
    measure_gains(problem, weights.weights, workshop);
    for (int64_t row = 0; row < depth; ++row) {
      const float gain = gains_[row % (run_rows > 0 ? run_rows : depth) % problem.channels];
      inverse_gains_.push_back(gain == 0 ? 0 : 1 / gain);
    }
  }
  const int64_t staged = narrow ? matrices * depth * kernels.panel_columns : 0;
  std::vector<float> staging(staged * workshop.pool.size());
  workshop.pool.for_each(static_cast<int>(panels_.size()), [&](int index, int worker) {
    const Panel& panel = panels_[index];
    float* const floats = narrow ? &staging[worker * staged] : panel.words;
    if (panel.columns < panel.width || (narrow && matrices == 1))
      std::fill_n(floats, matrices * depth * panel.width, 0.0F);
    fill(panel.first_filter, panel.columns, panel.width, floats);
    for (int64_t matrix = 0; narrow && matrix < matrices; ++matrix) {
      float* const own = floats + matrix * depth * panel.width;
      if (has_16_bits(arithmetic)) scale_to_16_bits(own, depth, panel, matrix);
      float* const words = panel.words + matrix * panel.matrix_words;
      if (arithmetic == Arithmetic::Float16) {
        pack_float16(own, depth, panel.width, kernels, words);
        for (float& scale : std::span(panel.scales + matrix * panel.width, panel.width))
          scale *= kFloat16Unit * kFloat16Unit;
      } else {
        pack_words(own, depth, panel.width, per_word, words);
      }
    }
  });
}

void Panels::measure_gains(const ConvProblem& problem, const float* weights, const Workshop& workshop) {
  std::vector<double> squares(problem.channels);
  for (int64_t filter = 0; filter < problem.filters; ++filter) {
    for (double& sum : squares) {
      for (int64_t tap = 0; tap < problem.taps(); ++tap, ++weights) sum += double{*weights} * *weights;
    }
  }
  gains_ = workshop.weights.zeros<float>(2 * rounded_pitch(problem.channels, *workshop.machine.kernels));
  std::transform(squares.begin(), squares.end(), gains_.begin(),
                 [](double sum) { return flushed(static_cast<float>(std::sqrt(sum))); });
}

void Panels::scale_to_16_bits(float* matrix, int64_t depth, const Panel& panel, int64_t index) const {
  const int width = panel.width;
  std::array<float, kMostColumns> squares{};
  std::array<float, kMostColumns> peaks{};
  for (int64_t row = 0; row < depth; ++row) {
    const float inverse = inverse_gains_[row];
    for (int column = 0; column < width; ++column) {
      const float value = matrix[row * width + column] *= inverse;
      squares[column] += value * value;
      peaks[column] = std::max(peaks[column], std::abs(value));
    }
  }
  std::array<float, kMostColumns> factors{};
  for (int column = 0; column < width; ++column) {
    const float scale = std::max({std::sqrt(squares[column]) / kColumnNorm, peaks[column] / INT16_MAX, 0x1p-100F});
    panel.scales[index * width + column] = scale;
    factors[column] = 1 / scale;
  }
  for (int64_t row = 0; row < depth; ++row) {
    for (int column = 0; column < width; ++column) matrix[row * width + column] *= factors[column];
  }
}

}  // namespace tercel::cpu
