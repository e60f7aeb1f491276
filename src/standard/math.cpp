// Elementwise arithmetic, logic and activations.

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/numbers.hpp"
#include "ops/elementwise.hpp"
#include "standard/registry.hpp"

namespace tercel::standard {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

Expr maximum(const Expr& a, const Expr& b) { return binary(BinaryKind::Max, a, b); }
Expr minimum(const Expr& a, const Expr& b) { return binary(BinaryKind::Min, a, b); }
Expr negate(const Expr& x) { return is_float(x.type()) ? x.unary(UnaryKind::Neg) : x.scalar(0) - x; }
Expr absolute(const Expr& x) {
  if (is_float(x.type())) return x.unary(UnaryKind::Abs);
  return is_unsigned(x.type()) ? x : maximum(x, negate(x));
}
Expr logical_not(const Expr& x) { return equal(x, x.scalar(0)); }

struct Activation {
  std::string_view name;
  std::vector<float> defaults;  // Of alpha, then of beta.
  Expr (*expand)(const Expr& x, float alpha, float beta);
};

template <UnaryKind kKind>
Expr primitive(const Expr& x, float alpha, float beta) {
  return x.unary(kKind, alpha, beta);
}

const std::vector<Activation>& activations() {
  using X = const Expr&;
  static const std::vector<Activation> table{
      {"Relu",
       {},
       [](X x, float, float) { return is_float(x.type()) ? x.unary(UnaryKind::Relu) : maximum(x, x.scalar(0)); }},
      {"Sigmoid", {}, primitive<UnaryKind::Sigmoid>},
      {"Tanh", {}, primitive<UnaryKind::Tanh>},
      {"Softplus", {}, primitive<UnaryKind::Softplus>},
      {"Mish", {}, primitive<UnaryKind::Mish>},
      {"LeakyRelu", {0.01F}, primitive<UnaryKind::LeakyRelu>},
      {"Elu", {1}, primitive<UnaryKind::Elu>},
      {"HardSigmoid", {0.2F, 0.5F}, primitive<UnaryKind::HardSigmoid>},
      {"HardSwish", {}, [](X x, float, float) { return x.unary(UnaryKind::HardSwish, 1.0F / 6, 0.5F); }},
      {"Softsign", {}, [](X x, float, float) { return x / plus(absolute(x), 1); }},
      {"Swish", {1}, [](X x, float a, float) { return x * times(x, a).unary(UnaryKind::Sigmoid); }},
      {"Celu", {1}, [](X x, float a, float) { return times((x / x.scalar(a)).unary(UnaryKind::Elu, 1), a); }},
      {"ThresholdedRelu", {1}, [](X x, float a, float) { return where(x.scalar(a) < x, x, x.scalar(0)); }},
      {"Affine", {1, 0}, [](X x, float a, float b) { return plus(times(x, a), b); }},
      {"ScaledTanh", {1, 1}, [](X x, float a, float b) { return times(times(x, b).unary(UnaryKind::Tanh), a); }},
  };
  return table;
}

const Activation& find_activation(std::string_view name) {
  const auto same = [](char a, char b) { return std::tolower(a) == std::tolower(b); };
  const auto found =
      std::ranges::find_if(activations(), [&](const Activation& a) { return std::ranges::equal(a.name, name, same); });
  require(found != activations().end(), "there is no activation called {}", name);
  return *found;
}

Expr gelu(const Call& call) {
  return call[0].unary(call.choice("approximate", {"none", "tanh"}) == "none" ? UnaryKind::Gelu : UnaryKind::GeluTanh);
}

Results clip(const Call& call) {
  Expr x = call[0];
  if (call.opset() < 11) return x.unary(UnaryKind::Clip, call.real("min", -kInfinity), call.real("max", kInfinity));
  const auto is_fixed = [&](size_t i) { return !call.has(i) || call[i]->constant; };
  if (x.type() == DataType::Float32 && is_fixed(1) && is_fixed(2)) {
    const auto bound = [&](size_t i, float none) { return call.has(i) ? static_cast<float>(call.real_in(i)) : none; };
    return x.unary(UnaryKind::Clip, bound(1, -kInfinity), bound(2, kInfinity));
  }
  if (call.has(1)) x = maximum(x, call[1].reshape({}));
  return call.has(2) ? minimum(x, call[2].reshape({})) : x;
}

Results power(const Call& call) {
  const Expr x = call[0];
  if (is_float(x.type()) || !is_float(call[1].type())) return binary(BinaryKind::Pow, x, call[1].cast(x.type()));
  return binary(BinaryKind::Pow, x.cast(DataType::Float64), call[1].cast(DataType::Float64)).cast(x.type());
}

/// Unless `fmod` is set, the result takes the divisor's sign.
Results modulo(const Call& call) {
  const Expr divisor = call[1];
  const Expr remainder = binary(BinaryKind::Remainder, call[0], divisor);
  if (call.flag("fmod")) return remainder;
  const Expr zero = divisor.scalar(0);
  return where(where(divisor < zero, zero < remainder, remainder < zero), remainder + divisor, remainder);
}

Expr fold(const Call& call, BinaryKind kind) {
  const std::vector<Expr> operands = call.all();
  Expr result = operands.front();
  for (size_t i = 1; i < operands.size(); ++i) result = binary(kind, result, operands[i]);
  return result;
}

Results is_infinite(const Call& call) {
  const Expr x = call[0];
  const auto detect = [&](std::string_view name, float infinity) {
    return equal(x, x.scalar(call.flag(name, true) ? infinity : NAN));
  };
  return binary(BinaryKind::Or, detect("detect_positive", kInfinity), detect("detect_negative", -kInfinity));
}

Results shrink(const Call& call) {
  const Expr x = call[0].cast(is_float(call[0].type()) ? call[0].type() : DataType::Float64);
  const float bias = call.real("bias", 0);
  const float limit = call.real("lambd", 0.5F);
  return where(x < x.scalar(-limit), plus(x, bias), where(x.scalar(limit) < x, plus(x, -bias), x.scalar(0)))
      .cast(call[0].type());
}

Results dropout(const Call& call) {
  const bool training = call.has(2) && call.integer_in(2) != 0 && (!call.has(1) || call.real_in(1) != 0);
  require(!training, "dropout in training mode is random; export the model in evaluation mode");
  if (!call.wants(1)) return call[0];
  return {call[0],
          call[0].scalar(1).cast(call.opset() < 10 ? call[0].type() : DataType::Bool).broadcast(call[0].shape())};
}

Results bit_cast(const Call& call) {
  const Tensor& bits = call.value(0);
  Tensor result(call.type("to", bits.type()), bits.shape());
  require(size_of(result.type()) == size_of(bits.type()), "cannot read {} as {}", name_of(bits.type()),
          name_of(result.type()));
  std::copy_n(bits.data(), bits.byte_size(), result.data());
  return call.constant(result);
}

void define_unary(Registry& registry) {
  using enum UnaryKind;
  for (const UnaryKind kind : {Floor, Ceil, Round, Sqrt, Exp,  Log,   Erf,   Sin,   Cos,   Tan,
                               Asin,  Acos, Atan,  Sinh, Cosh, Asinh, Acosh, Atanh, Expm1, Log1p}) {
    registry[Unary{kind}.name()] = {[kind](const Call& call) { return call[0].unary(kind); }};
  }
  for (const Activation& activation : activations()) {
    registry[activation.name] = {[&activation](const Call& call) {
      const auto parameter = [&](std::string_view name) {
        return call.has(name) ? std::optional(call.get<float>(name)) : std::nullopt;
      };
      return activate(call[0], activation.name, parameter("alpha"), parameter("beta"));
    }};
  }
  registry["Abs"] = {[](const Call& call) { return absolute(call[0]); }};
  registry["Neg"] = {[](const Call& call) { return negate(call[0]); }};
  registry["Sign"] = {[](const Call& call) {
    return call[0].cast(is_float(call[0].type()) ? call[0].type() : DataType::Float32).unary(Sign).cast(call[0].type());
  }};
  registry["Reciprocal"] = {[](const Call& call) { return call[0].scalar(1) / call[0]; }};
  registry["Not"] = {[](const Call& call) { return logical_not(call[0]); }};
  registry["BitwiseNot"] = {[](const Call& call) {
    return binary(BinaryKind::Xor, call[0], call.constant(Integers{-1}).reshape({}).cast(call[0].type()));
  }};
  registry["IsNaN"] = {[](const Call& call) { return logical_not(equal(call[0], call[0])); }};
  registry["IsInf"] = {is_infinite};
  registry["Gelu"] = {gelu};
  registry["GeGLU"] = {[](const Call& call) { return gelu(call) * call[1]; }};
  registry["SwiGLU"] = {
      [](const Call& call) { return activate(call[0], "Swish", call.real("alpha", 1), {}) * call[1]; }};
  registry["Selu"] = {[](const Call& call) {
    return times(call[0].unary(Elu, call.real("alpha", 1.6732632F)), call.real("gamma", 1.050701F));
  }};
  registry["Clip"] = {clip};
  registry["Shrink"] = {shrink};
  registry["Identity"] = {[](const Call& call) { return call[0]; }};
  registry["Dropout"] = {dropout};
  registry["Cast"] = {[](const Call& call) { return call[0].cast(call.type("to", call[0].type())); }};
  registry["CastLike"] = {[](const Call& call) { return call[0].cast(call[1].type()); }};
  registry["BitCast"] = {bit_cast, true};
}

void define_binary(Registry& registry) {
  using enum BinaryKind;
  for (const BinaryKind kind : {Add, Sub, Mul, Div, Equal, Less, LessOrEqual, And, Or, Xor}) {
    registry[Binary{kind}.name()] = {[kind](const Call& call) { return binary(kind, call[0], call[1]); }};
  }
  using Named = std::pair<std::string_view, BinaryKind>;
  for (const Named& named :
       {Named{"Sum", Add}, {"Min", Min}, {"Max", Max}, {"BitwiseAnd", And}, {"BitwiseOr", Or}, {"BitwiseXor", Xor}}) {
    registry[named.first] = {[kind = named.second](const Call& call) { return fold(call, kind); }};
  }
  registry["Mean"] = {
      [](const Call& call) { return fold(call, Add) / call[0].scalar(static_cast<double>(call.all().size())); }};
  registry["Greater"] = {[](const Call& call) { return call[1] < call[0]; }};
  registry["GreaterOrEqual"] = {[](const Call& call) { return call[1] <= call[0]; }};
  registry["BitShift"] = {[](const Call& call) {
    return binary(call.choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? ShiftLeft : ShiftRight, call[0], call[1]);
  }};
  registry["Pow"] = {power};
  registry["Mod"] = {modulo};
  registry["Where"] = {[](const Call& call) { return where(call[0], call[1], call[2]); }};
  registry["PRelu"] = {[](const Call& call) {
    const Expr x = call[0];
    const std::optional<double> slope = x.type() == DataType::Float32 ? uniform_value(call[1]) : std::nullopt;
    if (slope) return x.unary(UnaryKind::LeakyRelu, static_cast<float>(*slope));
    return maximum(x, x.scalar(0)) + call[1] * minimum(x, x.scalar(0));
  }};
}

}  // namespace

Expr activate(const Expr& x, std::string_view name, std::optional<float> alpha, std::optional<float> beta) {
  const Activation& activation = find_activation(name);
  const std::vector<float>& defaults = activation.defaults;
  return activation.expand(x, defaults.empty() ? 0 : alpha.value_or(defaults[0]),
                           defaults.size() < 2 ? 0 : beta.value_or(defaults[1]));
}

size_t parameter_count(std::string_view activation) { return find_activation(activation).defaults.size(); }

void define_math(Registry& registry) {
  define_unary(registry);
  define_binary(registry);
}

}  // namespace tercel::standard
