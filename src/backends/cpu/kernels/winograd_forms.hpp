#pragma once

#include <array>
#include <utility>

namespace tercel::cpu {

/// Toom-Cook's way to get m outputs of an r-tap filter g from n = m + r - 1 inputs d, with n multiplications:
///
///     y = A ((G g) .* (B d))
///
/// Row i of G and column i of A are the powers of a point p_i, and row i of B holds the coefficients of the
/// polynomial that vanishes at all other points. The points are pairs +p, -p, then 0 if n is even, then infinity.
/// The two rows of a pair share their even and their odd terms, which halves the cost of the transforms.
struct ToomCook {
  static constexpr int kMost = 8;
  using Row = std::array<double, kMost>;

  int outputs;
  int taps;
  int points = outputs + taps - 1;
  int pairs = (points - 1) / 2;
  std::array<Row, kMost> a{};  ///< [point][output]
  std::array<Row, kMost> b{};  ///< [point][input]
  std::array<Row, kMost> g{};  ///< [point][tap]

  constexpr ToomCook(int output_count, int tap_count) : outputs(output_count), taps(tap_count) {
    // The positive points that amplify rounding errors least, by the number of points; found by search.
    constexpr double kPositive[kMost + 1][3] = {
        {}, {}, {}, {0.65625}, {1}, {0.375, 1.28125}, {0.65625, 1.53125}, {0.28125, 0.84375, 1.765625}, {1, 0.5, 2}};
    const int finite = points - 1;
    Row at{};
    for (int i = 0; i < 2 * pairs; ++i) at[i] = (i % 2 == 0 ? 1 : -1) * kPositive[points][i / 2];

    for (int i = 0; i < points; ++i) {
      b[i][0] = 1;
      double value = 1;  // Of the polynomial, at its own point.
      for (int root = 0; root < finite; ++root) {
        if (root == i) continue;
        for (int k = finite; k >= 0; --k) b[i][k] = (k > 0 ? b[i][k - 1] : 0) - at[root] * b[i][k];
        value *= at[i] - at[root];
      }
      // Without the point 0, -p's polynomial is minus the mirror image of +p's. The kernels use the mirror image.
      if (i < 2 * pairs && i % 2 == 1 && points % 2 == 1) value = -value;
      for (auto [k, power] = std::pair(0, 1.0); k < kMost; ++k, power *= at[i]) {
        a[i][k] = i < finite ? power : (k == outputs - 1 ? 1 : 0);
        g[i][k] = i < finite ? power / value : (k == taps - 1 ? 1 : 0);
      }
    }
  }
};

/// A way to compute `outputs` x `outputs` pixels of a 3x3 convolution from `positions()` squared products.
///
/// With stride 2, y[j] = (g0 d[2j] + g2 d[2j + 2]) + g1 d[2j + 1]: a 2-tap filter of the even inputs, which Toom-Cook
/// shortens, and the odd inputs as they are. Their positions come last, and all share the weight g1.
struct WinogradForm {
  int outputs;
  int stride;

  [[nodiscard, gnu::always_inline]] constexpr int positions() const { return (outputs - 1) * stride + 3; }
  [[nodiscard]] constexpr ToomCook toom_cook() const { return {outputs, 4 - stride}; }
  /// How many different weights the positions have.
  [[nodiscard]] constexpr int weights() const { return outputs + 2; }
};

inline constexpr WinogradForm kWinogradForms[] = {{2, 1}, {3, 1}, {4, 1}, {5, 1}, {6, 1}, {2, 2}, {4, 2}, {5, 2}};

}  // namespace tercel::cpu
