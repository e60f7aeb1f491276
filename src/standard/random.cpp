// Random operators. An engine repeats its bits, so a node's numbers depend only on its seed, or else on its name.

#include <algorithm>
#include <numbers>
#include <random>

#include "base/log.hpp"
#include "standard/registry.hpp"

namespace tercel::standard {
namespace {

class Draws {
 public:
  explicit Draws(const Call& call) : call_(call) {
    const std::string key = call.has("seed") ? std::to_string(call.get<float>("seed")) : call.node().outputs.at(0);
    std::seed_seq seed(key.begin(), key.end());
    bits_.seed(seed);
    log::warning("{} gives the same numbers on every run; make noise that must change an input", describe(call.node()));
  }

  /// Float64, between 0 and 1. The standard fixes the generator's bits but not its distributions, hence no use of
  /// those.
  Expr uniform(const Shape& shape) {
    Tensor numbers(DataType::Float64, shape);
    std::generate_n(numbers.data<double>(), numbers.size(),
                    [&] { return (static_cast<double>(bits_() >> 8U) + 0.5) * 0x1p-24; });
    return call_.constant(numbers);
  }

  /// Box and Muller's transform.
  Expr normal(const Shape& shape) {
    const Expr radius = times(uniform(shape).unary(UnaryKind::Log), -2).unary(UnaryKind::Sqrt);
    return radius * times(uniform(shape), 2 * std::numbers::pi).unary(UnaryKind::Cos);
  }

 private:
  const Call& call_;
  std::mt19937 bits_;
};

/// The operators whose names end in Like take their shape and type from an input.
Shape shape_of(const Call& call) { return call.has(0) ? call[0].shape() : call.get<Integers>("shape"); }
DataType result_type(const Call& call) { return call.type("dtype", call.has(0) ? call[0].type() : DataType::Float32); }

Results random_uniform(const Call& call) {
  const double low = call.real("low", 0);
  return plus(times(Draws(call).uniform(shape_of(call)), call.real("high", 1) - low), low).cast(result_type(call));
}

Results random_normal(const Call& call) {
  return plus(times(Draws(call).normal(shape_of(call)), call.real("scale", 1)), call.real("mean", 0))
      .cast(result_type(call));
}

/// The class whose log-probability is largest once Gumbel noise is added has the wanted distribution.
Results multinomial(const Call& call) {
  const Expr logits = call[0].unsqueeze(1);
  const Expr draws = Draws(call).uniform({logits.dim(0), call.integer("sample_size", 1), logits.dim(2)});
  const Expr noise = times(draws.unary(UnaryKind::Log), -1).unary(UnaryKind::Log).cast(logits.type());
  return arg_extreme(logits - noise, 2, true).squeeze(2).cast(call.type("dtype", DataType::Int32));
}

}  // namespace

void define_random(Registry& registry) {
  registry["RandomUniform"] = registry["RandomUniformLike"] = {random_uniform};
  registry["RandomNormal"] = registry["RandomNormalLike"] = {random_normal};
  registry["Bernoulli"] = {[](const Call& call) {
    return (Draws(call).uniform(shape_of(call)).cast(call[0].type()) < call[0]).cast(result_type(call));
  }};
  registry["Multinomial"] = {multinomial};
}

}  // namespace tercel::standard
