#pragma once

#include <cmath>
#include <functional>
#include <span>

#include "backends/cpu/conv/convolution.hpp"

namespace tercel::cpu {

/// Weights as the right-hand side of Products: for each group of filters, `matrices` of `depth` rows, cut into panels
/// of columns and stored in the order of their use.
class Panels {
 public:
  static constexpr int kMostColumns = 64;

  /// Writes one panel as floats, [matrix][row][width], for the `count` filters from `first` on.
  using Fill = std::function<void(int64_t first, int count, int width, float* panel)>;

  /// For 16 bits, a matrix has runs of `run_rows`, each of which goes through the input channels again and again; by
  /// default it is one run.
  Panels(const ConvProblem& problem, const ConvWeights& weights, int64_t matrices, int64_t depth, Arithmetic arithmetic,
         const Workshop& workshop, const Fill& fill, int64_t run_rows = 0);

  struct Panel {
    int64_t group = 0;
    int64_t first_filter = 0;
    int columns = 0;
    int width = 0;  ///< The columns, padded to whole vectors.
    int64_t matrix_words = 0;
    float* words = nullptr;
    float* scales = nullptr;  ///< [matrix][width], for all but floats.
    float* bias = nullptr;

    /// Makes one of the matrices the right-hand side of `product`.
    void attach(int64_t matrix, Product& product) const {
      product.panel = words + matrix * matrix_words;
      product.columns = columns;
      product.column_scales = scales != nullptr ? scales + matrix * width : nullptr;
    }
    [[nodiscard]] Ahead ahead(int64_t matrix) const {
      return {words + matrix * matrix_words, matrix_words * ptrdiff_t{sizeof(float)}};
    }
  };

  [[nodiscard]] std::span<const Panel> part(int64_t index, int64_t count) const {
    const Range range = Range{0, std::ssize(panels_)}.piece(index, count);
    return std::span(panels_).subspan(range.begin, range.size());
  }

  /// For 16 bits: what the input's channels must be multiplied by. The weights were divided by the same gains, their
  /// own norms, so that a channel with large values and small weights does not take the others' bits.
  [[nodiscard]] const float* gains() const { return gains_.data(); }

 private:
  void measure_gains(const ConvProblem& problem, const float* weights, const Workshop& workshop);
  void scale_to_16_bits(float* matrix, int64_t depth, const Panel& panel, int64_t index) const;

  std::vector<float> inverse_gains_;  ///< For each row of a matrix.
  std::vector<Panel> panels_;
  std::span<float> gains_;
};

/// The words from one row of rounded input to the next.
inline int64_t rounded_pitch(int64_t channels, const Kernels& kernels) {
  return round_up(ceil_div(channels, 2), kernels.lanes);
}

/// Zero for a weight that is denormal, or may become so when transformed: each use of one costs some processors a
/// hundred cycles.
inline float flushed(float weight) { return std::abs(weight) < 0x1p-110F ? 0 : weight; }

}  // namespace tercel::cpu
