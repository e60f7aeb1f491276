#include "backends/cpu/kernels/epilogue.hpp"

namespace tercel::cpu {

void apply_plainly(const Function& function, float* values, int count) {
  for (int i = 0; i < count; ++i) values[i] = unary(function.kind, function.alpha, function.beta, values[i]);
}

}  // namespace tercel::cpu
