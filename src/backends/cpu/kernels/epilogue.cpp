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
    case Silu:
      if (function.rough) return use([](Floats x) { return scaled_sigmoid<true>(x, x); });
      return use([](Floats x) { return scaled_sigmoid(x, x); });
    case Mish:
      if (function.rough) return use([](Floats x) { return rough_mish(x); });
      return use([](Floats x) { return mish(x); });
    case HardSigmoid: return use(hard_sigmoid);
    case HardSwish: return use([=](Floats x) { return x * hard_sigmoid(x); });
    case Tanh: return use([](Floats x) { return tanh(x); });
    case Gelu:
      return use([](Floats x) { return x * hn::MulAdd(erf(x * splat(0.707106781F)), splat(0.5F), splat(0.5F)); });
    case Erf: return use([](Floats x) { return erf(x); });
    case Exp: return use([](Floats x) { return exp(x); });
    case Sqrt: return use([](Floats x) { return hn::Sqrt(x); });
    case ReplaceNan: return use([=](Floats x) { return hn::IfThenElse(hn::IsNaN(x), alpha, x); });
    case Abs: return use([](Floats x) { return hn::Abs(x); });
    default:
      return use([plain = function](Floats x) {
        float lanes[kLanes];
        store(x, lanes);
        apply_plainly(plain, lanes, kLanes);
        return load(lanes);
      });
  }
}

/// Adding this to a small number leaves the nearest integer in the low bits.
constexpr float kRounder = 0x1.8p23F;

template <typename Target, bool kAdds, typename First>
HWY_INLINE void finish_as(const float* sums, ptrdiff_t sums_pitch, int rows, int columns, const Output& to,
                          const First& first) {
  const Epilogue& epilogue = to.epilogue;
  const Floats low = splat(epilogue.last.alpha);
  const Floats high = splat(epilogue.last.beta);
  const auto finish_vector = [&](ptrdiff_t r, ptrdiff_t c, const auto& access, Floats factor, Floats zero) {
    Floats value = first(access.load(sums + r * sums_pitch + c));
    if constexpr (kAdds) {
      const ptrdiff_t index = r * to.residual_pitch + c;
      if (epilogue.residual.is_set()) {
        const Floats level = hn::ConvertTo(kFloats, access.load(static_cast<const uint8_t*>(to.residual) + index));
        value = hn::MulAdd(level - load(epilogue.residual.zeros + c), load(epilogue.residual.factors + c), value);
      } else {
        value += access.load(static_cast<const float*>(to.residual) + index);
      }
      value = clamp(value, low, high);
    }
    Target* const target = static_cast<Target*>(to.data) + r * to.pitch + c;
    if constexpr (std::is_same_v<Target, float>) {
      access.store(value, target);
    } else {
      access.store(hn::BitCast(kInts, clamp(hn::MulAdd(value, factor, zero), splat(kRounder), splat(kRounder + 255))),
                   target);
    }
  };
  // Column by column, so that a column's scales stay in registers.
  for_each_vector(columns, [&](ptrdiff_t c, const auto& access) {
    constexpr bool kBytes = std::is_same_v<Target, uint8_t>;
    const Floats factor = kBytes ? load(epilogue.output.factors + c) : zeros();
    const Floats zero = kBytes ? load(epilogue.output.zeros + c) + splat(kRounder) : zeros();
    for (ptrdiff_t r = 0; r < rows; ++r) finish_vector(r, c, access, factor, zero);
  });
}

/// For an epilogue whose last function is not a clamp: its second half is another epilogue.
HWY_NOINLINE void finish_in_two_steps(const float* sums, ptrdiff_t sums_pitch, int rows, int columns,
                                      const Output& to) {
  float between[kPanelColumns];
  for (ptrdiff_t row = 0; row < rows; ++row) {
    for (int column = 0; column < columns; column += kPanelColumns) {
      const int count = HWY_MIN(kPanelColumns, columns - column);
      const Output part = to.at(row, column);
      const Epilogue& epilogue = part.epilogue;
      finish(sums + row * sums_pitch + column, 0, 1, count,
             {between, 0, part.residual, 0, {.first = epilogue.first, .residual = epilogue.residual}}, 0, 0);
      finish(between, 0, 1, count, {.data = part.data, .epilogue = {.first = epilogue.last, .output = epilogue.output}},
             0, 0);
    }
  }
}

}  // namespace

HWY_FLATTEN void finish(const float* sums, ptrdiff_t sums_pitch, int rows, int columns, const Output& output,
                        ptrdiff_t row, ptrdiff_t column) {
  if (output.residual != nullptr && output.epilogue.last.kind != UnaryKind::Clip) {
    return finish_in_two_steps(sums, sums_pitch, rows, columns, output.at(row, column));
  }
  with_function(output.epilogue.first, [&](const auto& first) {
    for (int done = 0; done < rows; done += Sink::kMostRows) {
      const Output to = output.at(row + done, column);
      const float* const own = sums + done * sums_pitch;
      const int count = HWY_MIN(Sink::kMostRows, rows - done);
      if (to.epilogue.output.is_set()) {
        to.residual != nullptr ? finish_as<uint8_t, true>(own, sums_pitch, count, columns, to, first)
                               : finish_as<uint8_t, false>(own, sums_pitch, count, columns, to, first);
      } else {
        to.residual != nullptr ? finish_as<float, true>(own, sums_pitch, count, columns, to, first)
                               : finish_as<float, false>(own, sums_pitch, count, columns, to, first);
      }
    }
  });
}

}  // namespace tercel::cpu::TERCEL_ISA
