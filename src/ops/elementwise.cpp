#include "ops/elementwise.hpp"

#include <algorithm>
#include <array>

#include "ops/support.hpp"

namespace tercel {
namespace {

int64_t integer_power(int64_t base, int64_t exponent, bool is_unsigned) {
  if (exponent < 0 && !is_unsigned && base != 1 && base != -1) return 0;
  uint64_t result = 1;
  auto square = static_cast<uint64_t>(base);
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1U, square *= square) {
    if ((bits & 1U) != 0) result *= square;
  }
  return static_cast<int64_t>(result);
}

/// Float32 arithmetic in place of double gives the same bits. Folding a large model's weights spends its time here.
template <typename Function>
void combine_floats(const Evaluation& evaluation, const Function& function) {
  const Shape& shape = evaluation.outputs[0].shape();
  const auto layout_of = [&](const Tensor& tensor) { return Strided::row_major(tensor.shape()).broadcast_to(shape); };
  std::array layouts{Strided::row_major(shape), layout_of(evaluation.inputs[0]), layout_of(evaluation.inputs[1])};
  coalesce(layouts);
  const Shape& merged = layouts[0].shape;
  float* to = evaluation.outputs[0].data<float>();
  for_each_index(Shape(merged.begin(), merged.end() - 1), [&](const auto& row) {
    const float* a = evaluation.inputs[0].data<float>() + position_of(row, layouts[1]);
    const float* b = evaluation.inputs[1].data<float>() + position_of(row, layouts[2]);
    const int64_t a_step = layouts[1].strides.back();
    const int64_t b_step = layouts[2].strides.back();
    for (int64_t i = 0, count = merged.back(); i < count; ++i) *to++ = function(a[i * a_step], b[i * b_step]);
  });
}

}  // namespace

Shape broadcast_shape(const Types& operands) {
  Shape shape = operands.front().shape;
  for (const TensorType& operand : operands) {
    expect_rank(operand, shape.size());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 1) shape[axis] = operand.shape[axis];
      if (operand.shape[axis] != 1 && operand.shape[axis] != shape[axis]) {
        fail("the shapes {} and {} do not broadcast", to_string(shape), to_string(operand.shape));
      }
    }
  }
  return shape;
}

std::string_view Unary::name() const {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"Identity", "Relu",  "LeakyRelu", "Clip",     "HardSigmoid", "HardSwish", "Sigmoid", "Tanh",
       "Silu",     "Mish",  "Gelu",      "GeluTanh", "Elu",         "Softplus",  "Abs",     "Neg",
       "Sign",     "Floor", "Ceil",      "Round",    "Sqrt",        "Exp",       "Log",     "Erf",
       "Sin",      "Cos",   "Tan",       "Asin",     "Acos",        "Atan",      "Sinh",    "Cosh",
       "Asinh",    "Acosh", "Atanh",     "Expm1",    "Log1p",       "ReplaceNan"});
  static_assert(kNames.size() == static_cast<size_t>(UnaryKind::ReplaceNan) + 1);
  return kNames.at(static_cast<size_t>(kind));
}

std::string Unary::attributes() const { return alpha == 0 && beta == 0 ? "" : list(std::array{alpha, beta}); }

Types Unary::infer(const Types& inputs) {
  expect_float(only(inputs));
  return inputs;
}

void Unary::evaluate(const Evaluation& evaluation) const {
  std::vector<double> values = values_of<double>(evaluation.inputs[0]);
  for (double& value : values) value = unary<double>(kind, alpha, beta, value);
  store(evaluation.outputs[0], values);
}

int64_t integer_binary(BinaryKind kind, int64_t a, int64_t b, bool is_unsigned) {
  const auto ua = static_cast<uint64_t>(a);
  const auto ub = static_cast<uint64_t>(b);
  const auto wrap = [](uint64_t bits) { return static_cast<int64_t>(bits); };
  const bool less = is_unsigned ? ua < ub : a < b;
  switch (kind) {
    case BinaryKind::Add: return wrap(ua + ub);
    case BinaryKind::Sub: return wrap(ua - ub);
    case BinaryKind::Mul: return wrap(ua * ub);
    // The least integer divided by -1 would trap.
    case BinaryKind::Div: return b == 0 ? 0 : is_unsigned ? wrap(ua / ub) : b == -1 ? wrap(0 - ua) : a / b;
    case BinaryKind::Remainder: return b == 0 ? 0 : is_unsigned ? wrap(ua % ub) : b == -1 ? 0 : a % b;
    case BinaryKind::Min: return less ? a : b;
    case BinaryKind::Max: return less ? b : a;
    case BinaryKind::Pow: return integer_power(a, b, is_unsigned);
    case BinaryKind::Equal: return a == b ? 1 : 0;
    case BinaryKind::Less: return less ? 1 : 0;
    case BinaryKind::LessOrEqual: return less || a == b ? 1 : 0;
    case BinaryKind::And: return wrap(ua & ub);
    case BinaryKind::Or: return wrap(ua | ub);
    case BinaryKind::Xor: return wrap(ua ^ ub);
    case BinaryKind::ShiftLeft: return ub < 64 ? wrap(ua << ub) : 0;
    case BinaryKind::ShiftRight: return !is_unsigned ? a >> std::min<uint64_t>(ub, 63) : ub < 64 ? wrap(ua >> ub) : 0;
  }
  return 0;
}

std::string_view Binary::name() const {
  static constexpr auto kNames =
      std::to_array<std::string_view>({"Add", "Sub", "Mul", "Div", "Min", "Max", "Pow", "Remainder", "Equal", "Less",
                                       "LessOrEqual", "And", "Or", "Xor", "ShiftLeft", "ShiftRight"});
  static_assert(kNames.size() == static_cast<size_t>(BinaryKind::ShiftRight) + 1);
  return kNames.at(static_cast<size_t>(kind));
}

Types Binary::infer(const Types& inputs) const {
  expect_count(inputs, 2);
  expect_alike(inputs[0], inputs[1]);
  require(kind < BinaryKind::And || !is_float(inputs[0].type), "{} does not take real numbers", name());
  return {{is_comparison(kind) ? DataType::Bool : inputs[0].type, broadcast_shape(inputs)}};
}

void Binary::evaluate(const Evaluation& evaluation) const {
  Tensor& output = evaluation.outputs[0];
  const auto combine = [&]<typename T>(T, auto function) {
    std::vector<T> a = values_of<T>(broadcast(evaluation.inputs[0], output.shape()));
    std::ranges::transform(a, values_of<T>(broadcast(evaluation.inputs[1], output.shape())), a.begin(), function);
    store(output, a);
  };
  const DataType type = evaluation.inputs[0].type();
  if (type == DataType::Float32 && kind == BinaryKind::Mul) {
    combine_floats(evaluation, std::multiplies());
  } else if (type == DataType::Float32 && kind == BinaryKind::Div) {
    combine_floats(evaluation, std::divides());
  } else if (is_float(type)) {
    combine(double{}, [&](double a, double b) { return binary(kind, a, b); });
  } else {
    combine(int64_t{}, [&](int64_t a, int64_t b) { return integer_binary(kind, a, b, is_unsigned(type)); });
  }
}

Types Where::infer(const Types& inputs) {
  expect_count(inputs, 3);
  require(inputs[0].type == DataType::Bool, "the condition is {}, not bool", name_of(inputs[0].type));
  expect_alike(inputs[1], inputs[2]);
  return {{inputs[1].type, broadcast_shape(inputs)}};
}

void Where::evaluate(const Evaluation& evaluation) {
  Tensor& output = evaluation.outputs[0];
  const Tensor condition = broadcast(evaluation.inputs[0], output.shape());
  const Tensor if_true = broadcast(evaluation.inputs[1], output.shape());
  const Tensor if_false = broadcast(evaluation.inputs[2], output.shape());
  const size_t bytes = size_of(output.type());
  for (int64_t i = 0; i < output.size(); ++i) {
    const Tensor& chosen = condition.data<uint8_t>()[i] != 0 ? if_true : if_false;
    std::copy_n(chosen.data() + i * bytes, bytes, output.data() + i * bytes);
  }
}

std::string Cast::attributes() const { return std::string(name_of(to)); }

Types Cast::infer(const Types& inputs) const { return {{to, only(inputs).shape}}; }

void Cast::evaluate(const Evaluation& evaluation) const { convert(evaluation.inputs[0], evaluation.outputs[0]); }

}  // namespace tercel
