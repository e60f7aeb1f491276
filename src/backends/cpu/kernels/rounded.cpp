// The compiler vectorises the shared definition, so that there is no second one to keep bit for bit the same.

#include "backends/cpu/kernels/rounded.hpp"

#include "graph/short_float_rounding.hpp"
#include "ops/rounded_math.hpp"

namespace tercel::cpu::TERCEL_ISA {

void multiply_rounded(const RoundedProduct& product, int64_t row, int64_t first, int count) {
  if (product.rounding == Rounding::Nearest && ShortFloatRounder::serves(product.rounder))
    product.compute<Rounding::Nearest, kRoundedRun>(ShortFloatRounder(product.rounder), row, first, count);
  else if (product.rounding == Rounding::Nearest && NarrowRounder::serves(product.rounder))
    product.compute<Rounding::Nearest, kRoundedRun>(NarrowRounder(product.rounder), row, first, count);
  else
    product.compute<kRoundedRun>(row, first, count);
}

}  // namespace tercel::cpu::TERCEL_ISA
