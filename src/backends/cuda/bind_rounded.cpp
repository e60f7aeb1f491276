#include <array>

#include "backends/cuda/bindings.hpp"
#include "backends/cuda/kernels/rounded.hpp"
#include "ops/rounded_matmul.hpp"

namespace tercel::cuda {
namespace {

Recipe bind_rounded(Step& step, const Binder& /*binder*/) {
  step.kernel = "emulated";
  return [](const Operands& operands) {
    const auto floats = [&](const View& view) { return reinterpret_cast<float*>(operands.workspace.address(view)); };
    const std::vector<View>& reads = operands.step.reads;
    RoundedProduct product = operands.step.as<RoundedMatMul>()->product(reads[0].shape, reads[1].shape);
    product.a = floats(reads[0]);
    product.b = floats(reads[1]);
    product.c = floats(operands.step.writes[0]);
    return std::vector{multiply_rounded(product, reads[0].shape[0])};
  };
}

}  // namespace

std::span<const Binding> rounded_bindings() {
  static const std::array bindings{
      Binding{.matches = is<RoundedMatMul>, .bind = bind_rounded, .layouts = all_row_major}};
  return bindings;
}

}  // namespace tercel::cuda
