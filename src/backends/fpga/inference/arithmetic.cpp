// The table spans 16 `units` on each side of zero, and goes on in straight lines to 1,024. A unit is a power of two:
// 1 for a curved activation, unless its results reach further. A function with f(c x) = c f(x) has the same table for
// any unit, so each filter takes the finest that its sums cannot overflow.

#include "backends/fpga/inference/arithmetic.hpp"

#include <algorithm>
#include <cmath>

namespace tercel::fpga {
namespace {

constexpr double kReach = 1024;
constexpr double kFinestUnit = 0x1p-100;
constexpr double kCoarsestUnit = 0x1p100;
constexpr double kLargestOffset = 0x1p30;
/// A table may miss its function by this much, or else by a quarter of the output's finest step.
constexpr double kTableTolerance = 2e-3;

double apply(const Unary& function, double x) { return unary<double>(function.kind, function.alpha, function.beta, x); }

bool is_homogeneous(const Unary& function) {
  return function.kind == UnaryKind::Identity || function.kind == UnaryKind::Relu ||
         (function.kind == UnaryKind::LeakyRelu && std::abs(function.alpha) <= 1);
}

bool levels_off(const Unary& function) {
  return apply(function, kReach) == apply(function, 1e30) && apply(function, -kReach) == apply(function, -1e30);
}

double power_of_two_from(double least) { return std::exp2(std::ceil(std::log2(std::max(least, kFinestUnit)))); }

/// A chord over each segment, moved so that its mean error is zero.
std::optional<std::vector<TableSegment>> fit_table(const Unary& function, double unit, double tolerance) {
  const auto f = [&](double x) { return apply(function, x * unit) / unit; };
  const double width = std::ldexp(1, kSegmentShift - kArgumentFraction);
  std::vector<TableSegment> table(kSegments);
  for (int i = -kSegments / 2; i < kSegments / 2; ++i) {
    const double left = i == -kSegments / 2 ? -kReach : i * width;
    const double right = i == kSegments / 2 - 1 ? kReach : (i + 1) * width;
    const double slope = std::round(std::ldexp((f(right) - f(left)) / (right - left), kSlopeFraction));
    const auto rest = [&](double x) { return f(x) - std::ldexp(slope, -kSlopeFraction) * x; };
    const double mean = (rest(i * width) + 4 * rest((i + 0.5) * width) + rest((i + 1) * width)) / 6;
    if (!(std::abs(slope) < 0x1p17 && std::abs(mean) < kReach)) return {};
    for (const double share : {0.0, 0.01, 0.25, 0.5, 0.75, 0.99, 1.0}) {
      const double x = std::lerp(left, right, share);
      if (!(std::abs(rest(x) - mean) <= tolerance / unit + std::ldexp(std::abs(x), -kSlopeFraction))) return {};
    }
    table[i & (kSegments - 1)] = {static_cast<int32_t>(slope),
                                  static_cast<int32_t>(std::lround(std::ldexp(mean, kArgumentFraction)))};
  }
  return table;
}

/// The mantissa and shift of a factor.
std::pair<int32_t, uint32_t> split_factor(double factor) {
  int exponent = 0;
  std::frexp(factor, &exponent);
  const int shift = std::clamp(16 - exponent, 0, 31);
  return {static_cast<int32_t>(std::round(std::clamp(std::ldexp(factor, shift), -65535.0, 65535.0))), shift};
}

/// A filter's real result before the activation is (sum + offset) * step.
struct Sum {
  double step = 0;
  int32_t offset = 0;
  double bound = 0;  ///< On the size of that result.
};

/// Also writes the filter's `levels`. `zeros` are those of its channels.
Sum prepare_filter(std::span<const float> weights, const float* zeros, int64_t taps, double step, double bias,
                   int8_t* levels) {
  // A filter whose bias would overflow matters little beside it, and gives up bits.
  if (std::ranges::all_of(weights, [](float weight) { return weight == 0; })) step = kFinestUnit;
  const auto shrink = static_cast<float>(std::min(1.0, kLargestOffset * std::abs(step / bias)));
  step /= shrink;
  int64_t at_zero = 0;
  int64_t largest = 0;
  for (auto weight = weights.begin(); weight != weights.end(); ++zeros) {
    const auto zero = static_cast<int64_t>(*zeros);
    for (int64_t tap = 0; tap < taps; ++tap, ++weight) {
      const auto level = static_cast<int64_t>(shrink < 1 ? std::round(*weight * shrink) : *weight);
      *levels++ = static_cast<int8_t>(level);
      at_zero += level * zero;
      largest += std::abs(level) * std::max(zero, 255 - zero);
    }
  }
  return {step, static_cast<int32_t>(std::llround(bias / step) - at_zero),
          std::abs(bias) + std::abs(step) * static_cast<double>(largest)};
}

/// The unit that a curved activation's filters share.
double shared_unit(const FusedConv& op, std::span<const Sum> sums) {
  double least = 1;
  for (size_t k = 0; k < sums.size() && !levels_off(op.activation); ++k) {
    const double residual_step = op.residual_grid.empty() ? 0 : op.residual_grid.steps[k];
    const double seen = op.output_grid.empty() ? HUGE_VAL : 255 * (op.output_grid.steps[k] + residual_step);
    least = std::max(least, std::min(sums[k].bound, seen) / kReach);
  }
  for (const Sum& sum : sums) least = std::max(least, std::abs(sum.step));
  return power_of_two_from(least);
}

std::optional<FilterRecord> record_for(const FusedConv& op, size_t k, const Sum& sum, double unit) {
  if (!(unit <= kCoarsestUnit)) return {};
  const double argument_step = std::ldexp(unit, -kArgumentFraction);
  FilterRecord record{.offset = sum.offset};
  const auto [mantissa, shift] = split_factor(sum.step / argument_step);
  record.sum_mantissa = static_cast<uint16_t>(mantissa);
  record.sum_sign = mantissa < 0 ? 1 : 0;
  record.sum_shift = shift;

  const bool floats = op.output_grid.empty();
  const double level_step = floats ? argument_step : std::ldexp(op.output_grid.steps[k], -kLevelFraction);
  const auto [output_mantissa, output_shift] = split_factor(argument_step / level_step);
  record.output_mantissa = static_cast<uint16_t>(output_mantissa);
  record.output_shift = output_shift;
  record.zero = static_cast<uint8_t>(floats ? 127.0 + std::ilogb(argument_step) : op.output_grid.zeros[k]);
  if (op.residual_grid.empty()) return record;

  const double scale = std::round(op.residual_grid.steps[k] / level_step);
  if (scale >= 0x1p17) return {};
  record.residual_scale = static_cast<int32_t>(scale);
  record.residual_zero = static_cast<uint8_t>(op.residual_grid.zeros[k]);
  const auto level = [&](double x) {
    return static_cast<uint8_t>(std::clamp(std::nearbyint(x / op.output_grid.steps[k]) + record.zero, 0.0, 255.0));
  };
  record.low = level(apply(op.after, -HUGE_VAL));
  record.high = level(apply(op.after, HUGE_VAL));
  return record;
}

}  // namespace

std::optional<Arithmetic> arithmetic_for(const FusedConv& op, const Tensor& weights, const Tensor& bias,
                                         bool has_residual) {
  const UnaryKind after = op.after.kind;
  const bool clamps = after == UnaryKind::Identity || after == UnaryKind::Relu || after == UnaryKind::Clip;
  if (!clamps || (has_residual && (op.residual_grid.empty() || op.output_grid.empty()))) return {};

  const Shape& shape = weights.shape();
  const int64_t terms = weights.size() / shape[0];
  Arithmetic result{std::vector<int8_t>(weights.size())};
  std::vector<Sum> sums;
  for (int64_t k = 0; k < shape[0]; ++k) {
    if (!std::isfinite(bias.data<float>()[k])) return {};
    sums.push_back(prepare_filter({weights.data<float>() + k * terms, static_cast<size_t>(terms)},
                                  &op.input_zeros[k / (shape[0] / op.conv.groups) * shape[1]], shape[2] * shape[3],
                                  op.filter_steps[k], bias.data<float>()[k], &result.levels[k * terms]));
  }

  const bool homogeneous = is_homogeneous(op.activation);
  const double table_unit = homogeneous ? 1 : shared_unit(op, sums);
  const double finest_step = op.output_grid.empty() ? 0 : std::ranges::min(op.output_grid.steps);
  auto table = fit_table(op.activation, table_unit, std::max(kTableTolerance, finest_step / 4));
  if (!table) return {};
  result.table = *std::move(table);
  for (size_t k = 0; k < sums.size(); ++k) {
    const double own_unit = power_of_two_from(std::max(sums[k].bound / kReach, std::abs(sums[k].step)));
    const std::optional<FilterRecord> record = record_for(op, k, sums[k], homogeneous ? own_unit : table_unit);
    if (!record) return {};
    result.filters.push_back(*record);
  }
  return result;
}

}  // namespace tercel::fpga
