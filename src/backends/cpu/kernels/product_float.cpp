#include "backends/cpu/kernels/product_tiles.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

struct FloatArithmetic {
  using Element = float;
  using Word = float;
  using Vector = Floats;
  static constexpr int kPerWord = 1;
  static constexpr int kSpareRegisters = HWY_NATIVE_FMA ? 1 : 2;

  static Floats start(const Product& product, int column) {
    return product.bias != nullptr ? load(product.bias + column) : zeros();
  }
  static Floats load(const float* words) { return Whole::load(words); }
  static Floats broadcast(const float* word) { return splat(*word); }
  static void add_product(Floats& sum, Floats left, Floats right) { sum = hn::MulAdd(left, right, sum); }

  template <int kRows, int kVectors>
  static void to_floats(const Product& /*product*/, int /*row*/, const Floats (&sums)[kRows][kVectors],
                        Floats (&results)[kRows][kVectors]) {
    TERCEL_UNROLL for (int r = 0; r < kRows; ++r) {
      TERCEL_UNROLL for (int v = 0; v < kVectors; ++v) results[r][v] = sums[r][v];
    }
  }
};

}  // namespace

void multiply_float(const Product& product) { ProductTiles<FloatArithmetic>::multiply(product); }

}  // namespace tercel::cpu::TERCEL_ISA
