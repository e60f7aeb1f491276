// Quantised operators, as float arithmetic on whole numbers: they use the ordinary kernels, and a sum is exact up to
// 2^24.

#include "base/numbers.hpp"
#include "standard/registry.hpp"

namespace tercel::standard {
namespace {

Expr real(const Expr& x) { return x.cast(DataType::Float32); }

/// Shapes a scale or a zero point that holds for all of `x`, or for each position or block along `axis`.
Expr spread(const Expr& parameter, const Expr& x, int64_t axis, int64_t block = 0) {
  if (parameter->size() == 1) return real(parameter).reshape({});
  if (block == 0) return parameter.rank() == 1 ? real(parameter).along(x.axis(axis), x.rank()) : real(parameter);
  const Expr positions = x.iota(x.dim(axis));
  return real(parameter).gather(x.axis(axis), positions / positions.scalar(static_cast<double>(block)));
}

/// The input less its zero point, which may be absent.
Expr centred(const Call& call, size_t input, size_t zero_point, int64_t axis, int64_t block = 0) {
  const Expr x = real(call[input]);
  return call.has(zero_point) && uniform_value(call[zero_point]) != 0 ? x - spread(call[zero_point], x, axis, block)
                                                                      : x;
}

/// Rounds a count of steps, moves it by the zero point and saturates.
Expr to_integers(const Expr& steps, const Expr& zero_point, DataType type) {
  require(!is_float(type), "cannot quantise to {}", name_of(type));
  const auto [least, greatest] = range_of(type);
  return (steps.unary(UnaryKind::Round) + zero_point)
      .unary(UnaryKind::Clip, static_cast<float>(least), static_cast<float>(greatest))
      .cast(type);
}

Results quantise(const Call& call) {
  const Expr x = real(call[0]);
  const auto parameter = [&](size_t input) {
    return spread(call[input], x, call.integer("axis", 1), call.integer("block_size", 0));
  };
  const DataType type = call.has(2) ? call[2].type() : call.type("output_dtype", DataType::UInt8);
  return to_integers(x / parameter(1), call.has(2) ? parameter(2) : x.scalar(0), type);
}

Results dequantise(const Call& call) {
  const int64_t axis = call.integer("axis", 1);
  const int64_t block = call.integer("block_size", 0);
  return (centred(call, 0, 2, axis, block) * spread(call[1], call[0], axis, block))
      .cast(call.type("output_dtype", DataType::Float32));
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

/// QLinearConv and QLinearMatMul take (x, scale, zero point) twice, then the output's scale and zero point.
Expr requantise(const Call& call, const Expr& sums, int64_t first_axis, int64_t second_axis) {
  const Expr factor =
      spread(call[1], sums, first_axis) * spread(call[4], sums, second_axis) / spread(call[6], sums, first_axis);
  return to_integers(sums * factor, spread(call[7], sums, first_axis), call[7].type());
}

}  // namespace

void define_quantisation(Registry& registry) {
  registry["QuantizeLinear"] = {quantise};
  registry["DequantizeLinear"] = {dequantise};
  registry["DynamicQuantizeLinear"] = {quantise_dynamically};
  // Rounding undoes the small error of a fast algorithm such as Winograd's.
  registry["ConvInteger"] = {[](const Call& call) {
    return convolve(call, centred(call, 0, 2, 1), centred(call, 1, 3, 0), {})
        .unary(UnaryKind::Round)
        .cast(DataType::Int32);
  }};
  registry["MatMulInteger"] = {
      [](const Call& call) { return matmul(centred(call, 0, 2, -2), centred(call, 1, 3, -1)).cast(DataType::Int32); }};
  registry["QLinearConv"] = {[](const Call& call) {
    const auto bias = call.has(8) ? std::optional(real(call[8])) : std::nullopt;
    return requantise(call, convolve(call, centred(call, 0, 2, 1), centred(call, 3, 5, 0), bias), 1, 1);
  }};
  registry["QLinearMatMul"] = {[](const Call& call) {
    return requantise(call, matmul(centred(call, 0, 2, -2), centred(call, 3, 5, -1)), -2, -1);
  }};
}

}  // namespace tercel::standard
