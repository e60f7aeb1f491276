#include "backends/cpu/kernels/product_tiles.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

struct FloatArithmetic {
  using Word = float;
  using Vector = Floats;
  static constexpr int kSpareRegisters = HWY_NATIVE_FMA ? 1 : 2;

  static Floats start(const Product& product, int column) {
    return product.bias != nullptr ? load(product.bias + column) : zeros();
  }
  static Floats load(const float* words) { return Whole::load(words); }
  static Floats broadcast(const float* word) { return splat(*word); }
  static Floats add_product(Floats sum, Floats left, Floats right) { return hn::MulAdd(left, right, sum); }

  template <int kVectors>
  struct Ending {
    explicit Ending(const Product& /*product*/) {}
    Floats operator()(Floats sum, int /*row*/, int /*vector*/) const { return sum; }
  };
};

}  // namespace

void multiply_float(const Product& product) { ProductTiles<FloatArithmetic>::multiply(product); }

}  // namespace tercel::cpu::TERCEL_ISA
