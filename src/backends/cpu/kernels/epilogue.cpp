#include "backends/cpu/kernels/math.hpp"
#include "backends/cpu/kernels/sink.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

/// Calls `use` with the vector form of `function`, so that the choice is made outside the loops.
template <typename Use>
HWY_INLINE void with_function(const Function& function, const Use& use) {
  const Floats alpha = splat(function.alpha);
  const Floats beta = splat(function.beta);
  const auto hard_sigmoid = [=](Floats x) { return clamp(hn::MulAdd(alpha, x, beta), zeros(), splat(1)); };
  using enum UnaryKind;
  switch (function.kind) {
    case Clip: return use([=](Floats x) { return clamp(x, alpha, beta); });
    case LeakyRelu: return use([=](Floats x) { return hn::IfThenElse(x < zeros(), x * alpha, x); });
    case Sigmoid: return use([](Floats x) { return scaled_sigmoid(splat(1), x); });
    case Silu: return use([](Floats x) { return scaled_sigmoid(x, x); });
    case Mish: return use([](Floats x) { return mish(x); });
    case HardSigmoid: return use(hard_sigmoid);
    case HardSwish: return use([=](Floats x) { return x * hard_sigmoid(x); });
    case Tanh: return use([](Floats x) { return tanh(x); });
    case Gelu:
      return use([](Floats x) { return x * hn::MulAdd(erf(x * splat(0.707106781F)), splat(0.5F), splat(0.5F)); });
    case Erf: return use([](Floats x) { return erf(x); });
    case Exp: return use([](Floats x) { return exp(x); });
    case Sqrt: return use([](Floats x) { return hn::Sqrt(x); });
    case Abs: return use([](Floats x) { return hn::Abs(x); });
    default:
      return use([&](Floats x) {
        float lanes[kLanes];
        store(x, lanes);
        apply_plainly(function, lanes, kLanes);
        return load(lanes);
      });
  }
}

}  // namespace

HWY_FLATTEN void finish(const float* sums, ptrdiff_t sums_pitch, int rows, int columns, const Output& output,
                        ptrdiff_t row, ptrdiff_t column) {
  const Output to = output.at(row, column);
  const Function& last = to.epilogue.last;
  const bool last_is_clamp = last.kind == UnaryKind::Clip;
  const Floats low = splat(last_is_clamp ? last.alpha : -kInfinity);
  const Floats high = splat(last_is_clamp ? last.beta : kInfinity);
  with_function(to.epilogue.first, [&](const auto& first) {
    for (ptrdiff_t r = 0; r < rows; ++r) {
      for_each_vector(columns, [&](ptrdiff_t c, const auto& access) {
        Floats value = first(access.load(sums + r * sums_pitch + c));
        if (to.residual != nullptr)
          value = clamp(value + access.load(to.residual + r * to.residual_pitch + c), low, high);
        access.store(value, to.data + r * to.pitch + c);
      });
    }
  });
  if (to.residual != nullptr && !last_is_clamp) {
    finish(to.data, to.pitch, rows, columns, {.data = to.data, .pitch = to.pitch, .epilogue = {.first = last}}, 0, 0);
  }
}

}  // namespace tercel::cpu::TERCEL_ISA
