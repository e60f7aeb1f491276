// Quantised operators. Activations of eight bits with constant parameters become Quantise and Dequantise, from which
// lowering makes integer convolutions. The rest is float arithmetic on whole numbers, whose sums are exact up to 2^24.

#include <algorithm>
#include <cmath>

#include "base/numbers.hpp"
#include "ops/elementwise.hpp"
#include "ops/quantise.hpp"
#include "standard/registry.hpp"

namespace tercel::standard {
namespace {

Expr real(const Expr& x) { return x.cast(DataType::Float32); }

/// How a tensor's integers stand for reals.
struct Scaling {
  Expr scale;
  std::optional<Expr> zero_point;
  int64_t axis = 1;
  int64_t block = 0;

  /// Shapes a parameter that holds for all of `x`, or for each position or block along the axis.
  [[nodiscard]] Expr spread(const Expr& parameter, const Expr& x) const {
    if (parameter->size() == 1) return real(parameter).reshape({});
    if (block == 0) return parameter.rank() == 1 ? real(parameter).along(x.axis(axis), x.rank()) : real(parameter);
    const Expr positions = x.iota(x.dim(axis));
    return real(parameter).gather(x.axis(axis), positions / positions.scalar(static_cast<double>(block)));
  }

  [[nodiscard]] Expr centred(const Expr& x) const {
    return zero_point && uniform_value(*zero_point) != 0 ? real(x) - spread(*zero_point, x) : real(x);
  }

  /// The grid of `x` as an image, if it has one. Signed bytes are moved up by 128.
  [[nodiscard]] std::optional<Grid> grid(const Expr& x, DataType type) const {
    const bool fits = scale->size() == 1 || (block == 0 && scale.rank() == 1 && x.axis(axis) == 1);
    if (x->constant || x.rank() < 2 || !fits || (type != DataType::UInt8 && type != DataType::Int8) ||
        !scale->constant || (zero_point && (!(*zero_point)->constant || (*zero_point)->size() != scale->size()))) {
      return {};
    }
    const auto per_channel = [&](const Expr& parameter) {
      return values_of<float>(
          *parameter.reshape({parameter->size()}).broadcast({x.dim(is_rows(x) ? -1 : 1)})->constant);
    };
    Grid result{per_channel(scale), per_channel(plus(real(zero_point.value_or(x.scalar(0))), -range_of(type).first))};
    const bool usable = std::ranges::all_of(result.steps, [](float step) { return std::isnormal(step) && step > 0; }) &&
                        std::ranges::all_of(result.zeros, [](float zero) { return zero >= 0 && zero <= 255; });
    return usable ? std::optional(result) : std::nullopt;
  }

  /// `op` on `x`, seen as an image in the way that a convolution or a matrix product which reads it will be.
  template <Primitive Op>
  [[nodiscard]] Expr on_image(const Op& op, const Expr& x) const {
    if (x.rank() == 4) return x.apply(op);
    if (!is_rows(x))
      return x.reshape({x.dim(0), x.dim(1), 1, extent(x.shape(), 2, x.rank())}).apply(op).reshape(x.shape());
    const Expr image = x.reshape({1, 1, x->size() / x.dim(-1), x.dim(-1)}).transpose({0, 3, 1, 2});
    return image.apply(op).transpose({0, 2, 3, 1}).reshape(x.shape());
  }

 private:
  /// Whether the last axis serves as the channels.
  [[nodiscard]] bool is_rows(const Expr& x) const { return x.rank() == 2 || (x.rank() != 4 && scale->size() == 1); }
};

/// The scale at `input`, with the zero point after it.
Scaling scaling_at(const Call& call, size_t input, int64_t axis, int64_t block = 0) {
  return {call[input], call.optional(input + 1), axis, block};
}

Scaling own_scaling(const Call& call) {
  return scaling_at(call, 1, call.integer("axis", 1), call.integer("block_size", 0));
}

/// Rounds a count of steps, moves it by the zero point and saturates.
Expr to_integers(const Expr& steps, const Expr& zero_point, DataType type) {
  require(!is_float(type), "cannot quantise to {}", name_of(type));
  const auto [least, greatest] = range_of(type);
  return (steps.unary(UnaryKind::Round) + zero_point)
      .unary(UnaryKind::Clip, static_cast<float>(least), static_cast<float>(greatest))
      .cast(type);
}

Expr flip_sign_bit(const Expr& bytes) { return binary(BinaryKind::Xor, bytes, bytes.scalar(128)); }

/// Int8 moved up by 128. That undoes the end of quantise(), so signed activations cost nothing.
Expr as_unsigned(const Expr& x) {
  const Binary* made_by = x->made_by<Cast>() != nullptr ? x->operand()->made_by<Binary>() : nullptr;
  const bool flipped = made_by != nullptr && made_by->kind == BinaryKind::Xor &&
                       x->operand()->type == DataType::UInt8 && x->operand()->operand()->shape == x.shape() &&
                       uniform_value(x->operand()->operand(1)) == 128;
  return flipped ? Expr(x.graph(), x->operand()->operand()) : flip_sign_bit(x.cast(DataType::UInt8));
}

Expr quantise(const Expr& x, const Scaling& scaling, DataType type) {
  if (const std::optional<Grid> grid = scaling.grid(x, type)) {
    const Expr bytes = scaling.on_image(Quantise{*grid}, real(x));
    return type == DataType::Int8 ? flip_sign_bit(bytes).cast(type) : bytes;
  }
  return to_integers(real(x) / scaling.spread(scaling.scale, x),
                     scaling.spread(scaling.zero_point.value_or(x.scalar(0)), x), type);
}

Expr dequantise(const Expr& x, const Scaling& scaling) {
  if (const std::optional<Grid> grid = scaling.grid(x, x.type())) {
    return scaling.on_image(Dequantise{*grid}, x.type() == DataType::Int8 ? as_unsigned(x) : x);
  }
  return scaling.centred(x) * scaling.spread(scaling.scale, x);
}

Results quantise_dynamically(const Call& call) {
  const Expr x = call[0];
  const Expr zero = x.scalar(0);
  const Expr least = binary(BinaryKind::Min, x.reduce(ReduceKind::Min, all_axes(x.rank())).reshape({}), zero);
  const Expr greatest = binary(BinaryKind::Max, x.reduce(ReduceKind::Max, all_axes(x.rank())).reshape({}), zero);
  const Expr scale = where(equal(least, greatest), x.scalar(1), (greatest - least) / x.scalar(255));
  const Expr zero_point = to_integers(zero - least / scale, zero, DataType::UInt8);
  return {to_integers(x / scale, real(zero_point), DataType::UInt8), scale, zero_point};
}

/// The input less the zero point two places on, which may be absent.
Expr centred(const Call& call, size_t input, int64_t axis) {
  return Scaling{call[input], call.optional(input + 2), axis}.centred(call[input]);
}

// QLinearConv and QLinearMatMul take (x, scale, zero point) twice, then the output's scale and zero point.

Results linear_conv(const Call& call) {
  const auto bias = call.has(8) ? std::optional(real(call[8]) * real(call[1]) * real(call[4])) : std::nullopt;
  const Expr sums =
      convolve(call, dequantise(call[0], scaling_at(call, 1, 1)), dequantise(call[3], scaling_at(call, 4, 0)), bias);
  return quantise(sums, scaling_at(call, 6, 1), call[7].type());
}

Results linear_matmul(const Call& call) {
  const Expr sums = matmul(dequantise(call[0], scaling_at(call, 1, -2)), dequantise(call[3], scaling_at(call, 4, -1)));
  return quantise(sums, scaling_at(call, 6, -2), call[7].type());
}

}  // namespace

void define_quantisation(Registry& registry) {
  registry["QuantizeLinear"] = {[](const Call& call) {
    return quantise(call[0], own_scaling(call),
                    call.has(2) ? call[2].type() : call.type("output_dtype", DataType::UInt8));
  }};
  registry["DequantizeLinear"] = {[](const Call& call) {
    return dequantise(call[0], own_scaling(call)).cast(call.type("output_dtype", DataType::Float32));
  }};
  registry["DynamicQuantizeLinear"] = {quantise_dynamically};
  // Rounding undoes the small error of a fast algorithm such as Winograd's.
  registry["ConvInteger"] = {[](const Call& call) {
    return convolve(call, centred(call, 0, 1), centred(call, 1, 0), {}).unary(UnaryKind::Round).cast(DataType::Int32);
  }};
  registry["MatMulInteger"] = {
      [](const Call& call) { return matmul(centred(call, 0, -2), centred(call, 1, -1)).cast(DataType::Int32); }};
  registry["QLinearConv"] = {linear_conv};
  registry["QLinearMatMul"] = {linear_matmul};
}

}  // namespace tercel::standard
