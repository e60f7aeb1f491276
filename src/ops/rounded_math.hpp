#pragma once

#include "graph/rounding.hpp"

namespace tercel {

/// Products of dense matrices, c[batch] = a[batch] b[batch], in which every product and partial sum is rounded.
/// Each element starts at zero and takes its terms in order. Every device computes it by this one definition.
struct RoundedProduct {
  Rounder rounder;
  Rounding rounding = Rounding::Nearest;
  uint32_t seed = 0;
  int64_t rows = 0;  ///< Of each matrix.
  int64_t depth = 0;
  int64_t columns = 0;
  const float* a = nullptr;
  const float* b = nullptr;
  float* c = nullptr;

  /// Up to kMost neighbouring elements of a row, which is counted through all the batches.
  template <int kMost>
  TERCEL_ROUNDING void compute(int64_t row, int64_t first, int count) const {
    switch (rounding) {
      case Rounding::Nearest: return compute<Rounding::Nearest, kMost>(rounder, row, first, count);
      case Rounding::TowardsZero: return compute<Rounding::TowardsZero, kMost>(rounder, row, first, count);
      case Rounding::Stochastic: return compute<Rounding::Stochastic, kMost>(rounder, row, first, count);
    }
  }

  template <Rounding kRounding, int kMost, typename Arithmetic>
  TERCEL_ROUNDING void compute(const Arithmetic arithmetic, int64_t row, int64_t first, int count) const {
    using Real = typename Arithmetic::Real;
    const auto element = static_cast<uint32_t>(row * columns + first);
    Real sums[kMost];      // NOLINT(*-avoid-c-arrays): device code cannot index std::array.
    Real products[kMost];  // NOLINT(*-avoid-c-arrays)
    for (int j = 0; j < count; ++j) sums[j] = 0;
    for (int64_t k = 0; k < depth; ++k) {
      const Real factor = a[row * depth + k];
      const float* others = b + (row / rows * depth + k) * columns + first;
      const uint32_t term = scramble(seed + static_cast<uint32_t>(k));
      // Two loops, whose chains of dependent instructions are short enough to overlap.
      for (int j = 0; j < count; ++j)
        products[j] = arithmetic.template multiply<kRounding>(factor, others[j], scramble(term + element + j));
      for (int j = 0; j < count; ++j)
        sums[j] = arithmetic.template add<kRounding>(sums[j], products[j], scramble(scramble(term + element + j)));
    }
    for (int j = 0; j < count; ++j) c[row * columns + first + j] = static_cast<float>(sums[j]);
  }
};

}  // namespace tercel
