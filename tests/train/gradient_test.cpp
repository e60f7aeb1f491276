// Each gradient against finite differences, and each device's against the plain evaluation of that gradient.

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <functional>

#include "base/numbers.hpp"
#include "engine/engine_state.hpp"
#include "ops/conv.hpp"
#include "ops/cost_volume.hpp"
#include "ops/movement.hpp"
#include "ops/pool.hpp"
#include "ops/resize.hpp"
#include "ops/sample.hpp"
#include "ops/training.hpp"
#include "ops/views.hpp"
#include "support/graphs.hpp"
#include "train/differentiate.hpp"

namespace tercel::test {
namespace {

/// Every input of its graph is differentiated.
struct Maker : Sketch {
  Maker(unsigned seed, DataType real) : Sketch(seed), type(real) {}

  Expr variable(const Shape& shape, float deviation = 1) {
    // Numbers that float16 holds keep their order in every precision.
    return input(convert(convert(noise(shape, deviation), DataType::Float16), type));
  }
  Expr positive(const Shape& shape) { return plus(variable(shape).unary(UnaryKind::Sigmoid), 0.5); }
  Expr image(int64_t channels) { return variable({between(1, 4), channels, between(3, 14), between(3, 14)}); }
  Expr image() { return image(between(1, 20)); }
  Window window_on(const Expr& x) { return {window_axis(x.dim(2)), window_axis(x.dim(3))}; }

  template <typename Op>
  Expr convolved(const Expr& x, const Op& op, int64_t filters) {
    const auto [rows, columns] = std::pair(op.window[0].size, op.window[1].size);
    const Shape shape = std::is_same_v<Op, Conv> ? Shape{filters, x.dim(1) / op.groups, rows, columns}
                                                 : Shape{x.dim(1), filters / op.groups, rows, columns};
    const int64_t fan_in = x.dim(1) / op.groups * rows * columns;
    const Expr weights = variable(shape, 1 / std::sqrt(static_cast<float>(fan_in)));
    return x.apply(op, weights, variable({filters}));
  }

  DataType type;
};

struct Case {
  const char* name;
  int seeds;
  std::function<Expr(Maker&, unsigned seed)> build;
  bool has_kinks_after_sums = false;  ///< Then rounding to half moves some sums across a kink.
};

void PrintTo(const Case& tested, std::ostream* stream) { *stream << tested.name; }

Expr convolution(Maker& make, unsigned seed) {
  const int64_t groups = seed % 4 == 3 ? make.between(2, 9) : 1;
  const Expr x = make.image(groups * make.between(1, groups > 1 ? 9 : 40));
  return make.convolved(x, Conv{make.window_on(x), groups}, groups * make.between(1, groups > 1 ? 9 : 140));
}

Expr transposed_convolution(Maker& make, unsigned seed) {
  const int64_t groups = seed % 4 == 3 ? make.between(2, 3) : 1;
  const auto axis = [&] {
    return WindowAxis{make.between(2, 4), make.between(1, 3), make.chance(4) ? 2 : 1,
                      make.between(seed % 8 == 0 ? -1 : 0, 1), make.between(-1, 1)};
  };
  return make.convolved(make.image(groups * make.between(1, 20)), ConvTranspose{{axis(), axis()}, groups},
                        groups * make.between(1, 20));
}

/// Large enough for Winograd's method, and behind a ReLU, whose gate it then takes in.
Expr wide_convolution(Maker& make, unsigned seed) {
  const int64_t stride = 1 + seed % 2;
  const auto axis = [&] {
    return WindowAxis{stride == 1 ? 3 : make.between(5, 6), stride, 1, seed % 3 == 2, seed % 3 == 2};
  };
  const Expr x =
      make.variable({3, make.between(20, 50), stride * 18 + make.between(0, 5), stride * 18 + make.between(0, 5)});
  return make.convolved(seed % 4 < 2 ? x.unary(UnaryKind::Relu) : x, Conv{{axis(), axis()}}, make.between(30, 70));
}

Expr layers(Maker& make, unsigned seed) {
  Expr x = make.variable({make.between(2, 9), 3, make.between(30, 40), make.between(30, 50)});
  const int64_t pad = seed % 2;
  for (const int64_t size : {5, 3}) {
    x = make.convolved(x, Conv{Window(2, {size, 2, 1, pad, pad})}, make.between(8, 33)).unary(UnaryKind::Relu);
  }
  const Expr branch =
      make.convolved(x, Conv{Window(2, WindowAxis::centred(1))}, x.dim(1)).unary(UnaryKind::LeakyRelu, 0.1F);
  x = make.convolved(concat({branch + x, x}, 1), Conv{Window(2)}, 8);
  x = x.reshape({x.dim(0), x->size() / x.dim(0)});
  for (const int64_t width : {make.between(1, 100), make.between(1, 20)}) {
    const Expr weights = make.variable({x.dim(1), width}, 1 / std::sqrt(static_cast<float>(x.dim(1))));
    x = (matmul(x, weights) + make.variable({1, width})).unary(UnaryKind::Relu);
  }
  return x;
}

Expr function(Maker& make, unsigned seed) {
  using enum UnaryKind;
  constexpr std::array kKinds{Identity, Relu, LeakyRelu, Clip, HardSigmoid, HardSwish, Sigmoid, Tanh,      Silu,
                              Mish,     Gelu, GeluTanh,  Elu,  Softplus,    Abs,       Neg,     Sqrt,      Exp,
                              Log,      Erf,  Sin,       Cos,  Atan,        Expm1,     Log1p,   ReplaceNan};
  const UnaryKind kind = kKinds.at(seed);
  const Expr x = kind == Sqrt || kind == Log || kind == Log1p ? make.positive({7, 33}) : make.variable({2, 5, 4, 9}, 2);
  return x.unary(kind, 0.2F, 0.7F);
}

Expr arithmetic(Maker& make, unsigned seed) {
  const auto operand = [&] {
    Shape shape{3, 5, 2, 6};
    for (int64_t& size : shape) size = make.chance(3) ? 1 : size;
    return make.positive(shape);
  };
  const Expr a = operand();
  const Expr b = operand();
  return seed % 8 == 7 ? where(a < b, a * a, b) : binary(static_cast<BinaryKind>(seed % 8), a, b);
}

Expr product(Maker& make, unsigned seed) {
  const int64_t depth = make.between(1, 90);
  Shape left{make.between(1, 70), depth};
  Shape right{depth, make.between(1, 150)};
  if (seed % 3 > 0) left.insert(left.begin(), 3);
  if (seed % 3 > 1) right.insert(right.begin(), 3);
  const Expr a = make.variable(left);
  return matmul(a, make.variable(right));
}

Expr along_axes(Maker& make, unsigned seed) {
  const Expr x = make.image(make.between(2, 20));
  if (seed % 6 == 4) return x.apply(Softmax{static_cast<size_t>(make.between(1, 3))});
  if (seed % 6 == 5) return x.apply(Normalise{static_cast<size_t>(make.between(1, 3)), 1e-3F});
  return x.reduce(static_cast<ReduceKind>(seed % 6), make.pick<Axes>({{1}, {2, 3}, {0, 2, 3}, {1, 3}}));
}

Expr batch_norm(Maker& make, unsigned /*seed*/) {
  const Expr x = make.image();
  const Expr centred = x - x.reduce(ReduceKind::Mean, {0, 2, 3});
  const Expr deviation = plus((centred * centred).reduce(ReduceKind::Mean, {0, 2, 3}), 1e-5).unary(UnaryKind::Sqrt);
  return centred / deviation * make.variable({1, x.dim(1), 1, 1});
}

Expr movement(Maker& make, unsigned seed) {
  const Expr x = make.variable({2, make.between(1, 9), 6, 8});
  switch (seed % 6) {
    case 0: return x.transpose({2, 0, 3, 1}).reshape({6, x->size() / 6});
    case 1: return x.slice(2, 1, 2, make.between(1, 4)).slice(3, 6, 3, -make.between(1, 3));
    case 2: return concat({x, make.variable(x.shape()), x}, make.between(0, 3));
    case 3: return x.pad(make.between(0, 3), 2, 1, 0.5);
    case 4: return x.apply(SpaceToDepth{2, make.chance(2)});
    default: return x.slice(2, 3, 1).broadcast(x.shape());
  }
}

Expr pool(Maker& make, unsigned seed) {
  const Expr x = make.image();
  Pool op{seed % 2 == 0 ? PoolKind::Max : PoolKind::Average};
  for (int axis = 0; axis < 2; ++axis) {
    op.window.push_back({make.between(2, 3), make.between(1, 3), 1, make.between(0, 1), make.between(0, 1)});
    if (seed % 4 == 3) op.counted_padding.emplace_back(op.window.back().pad_before, op.window.back().pad_after);
  }
  return x.apply(op);
}

Expr resize(Maker& make, unsigned /*seed*/) {
  const Expr x = make.image();
  const auto taps = [&](int64_t size) {
    Taps result{.count = make.between(1, 4)};
    for (int64_t i = result.count * make.between(1, 25); i > 0; --i) {
      result.sources.push_back(static_cast<int32_t>(make.between(0, size - 1)));
      result.weights.push_back(static_cast<float>(make.between(1, 8)) / 8);
    }
    return result;
  };
  return x.apply(Resize{taps(x.dim(2)), taps(x.dim(3))});
}

Expr cost_volume(Maker& make, unsigned seed) {
  const Expr first = make.image();
  return first.apply(CostVolume{1 + seed % 4}, make.variable(first.shape()));
}

Expr warp(Maker& make, unsigned seed) {
  const Expr x = make.image();
  const Expr flow = make.variable({x.dim(0), 2, x.dim(2), x.dim(3)}, 2);
  return x.apply(Warp{seed % 2 == 0 ? Outside::Zeros : Outside::Border, 1.25F, -0.625F}, flow);
}

Expr dropout(Maker& make, unsigned seed) {
  const Expr x = make.image();
  return x.apply(Dropout{{0.3F, seed}}, x.scalar(12345));
}

Expr cross_entropy(Maker& make, unsigned /*seed*/) {
  const Expr logits = make.variable({make.between(1, 40), make.between(2, 70)}, 3);
  return logits.apply(CrossEntropy{}, make.weights(logits.shape()).cast(make.type).apply(Softmax{1}));
}

class Gradient : public testing::TestWithParam<Case> {
 protected:
  /// The outputs are sum(result * noise), and its gradient by each input.
  static void build(Maker& make, unsigned seed) {
    const Expr result = GetParam().build(make, seed);
    const Expr noise = make.weights(result.shape()).cast(make.type);
    std::vector<Expr> outputs = train::differentiate(result, noise, make.graph.inputs());
    outputs.insert(outputs.begin(), (result * noise).reduce(ReduceKind::Sum, all_axes(result.rank())));
    make.finish(outputs);
  }

  static void check_device(const char* device, const char* precision, double tolerance) {
    if (!is_present(device)) GTEST_SKIP() << "this machine has no NVIDIA GPU";
    for (int seed = 0; seed < GetParam().seeds; ++seed) {
      Maker make(seed, DataType::Float32);
      build(make, seed);
      make.graph.set_outputs({make.graph.outputs().begin() + 1, make.graph.outputs().end()});
      const Engine engine = make_engine(as_model(make.graph), {.device = device, .precision = precision});
      ASSERT_LE(worst_error(engine.run(make.inputs), evaluate(make.graph, make.inputs)), tolerance)
          << "seed " << seed << '\n'
          << to_string(make.graph);
    }
  }
};

TEST_P(Gradient, MatchesFiniteDifferences) {
  for (int seed = 0; seed < GetParam().seeds; ++seed) {
    Maker make(seed, DataType::Float64);
    build(make, seed);
    // No two values tie, and none lies on a kink.
    const auto moved = [&](const Tensor& tensor, const Tensor& direction, double distance) {
      std::vector<double> values = values_of<double>(tensor);
      for (size_t i = 0; i < values.size(); ++i) values[i] += distance * direction.data<float>()[i];
      return make_tensor(tensor.shape(), values);
    };
    for (Tensor& input : make.inputs) input = moved(input, make.noise(input.shape()), 1e-3);
    const std::vector<Tensor> results = evaluate(make.graph, make.inputs);
    make.graph.set_outputs({make.graph.outputs().front()});

    for (size_t index = 0; index < make.inputs.size(); ++index) {
      const Tensor direction = make.noise(make.inputs[index].shape());
      const auto sum_at = [&](double distance) {
        std::vector<Tensor> inputs = make.inputs;
        inputs[index] = moved(inputs[index], direction, distance);
        return *evaluate(make.graph, inputs).front().data<double>();
      };
      double slope = 0;
      double squares = 0;
      for (int64_t i = 0; i < direction.size(); ++i) {
        const double gradient = results[1 + index].data<double>()[i];
        slope += gradient * direction.data<float>()[i];
        squares += gradient * gradient;
      }
      constexpr double kStep = 1e-7;
      ASSERT_NEAR(slope, (sum_at(kStep) - sum_at(-kStep)) / (2 * kStep), 1e-5 * (1 + std::sqrt(squares)))
          << "seed " << seed << ", input " << index << '\n'
          << to_string(make.graph);
    }
  }
}

TEST_P(Gradient, OnCpu) { check_device("cpu", "fp32", 1e-4); }
TEST_P(Gradient, OnCuda) { check_device("cuda", "fp32", 1e-4); }
TEST_P(Gradient, OnCudaInHalf) { check_device("cuda", "half", GetParam().has_kinks_after_sums ? 5e-2 : 4e-3); }

INSTANTIATE_TEST_SUITE_P(, Gradient,
                         testing::Values(Case{"convolution", 32, convolution},
                                         Case{"transposed_convolution", 24, transposed_convolution},
                                         Case{"wide_convolution", 6, wide_convolution}, Case{"layers", 4, layers, true},
                                         Case{"function", 26, function}, Case{"arithmetic", 24, arithmetic},
                                         Case{"product", 9, product}, Case{"along_axes", 24, along_axes},
                                         Case{"batch_norm", 3, batch_norm}, Case{"movement", 18, movement},
                                         Case{"pool", 16, pool}, Case{"resize", 6, resize},
                                         Case{"cost_volume", 6, cost_volume}, Case{"warp", 6, warp},
                                         Case{"dropout", 3, dropout}, Case{"cross_entropy", 4, cross_entropy}),
                         testing::PrintToStringParamName());

TEST(Differentiate, NamesTheNodeWithoutAGradient) {
  Sketch sketch;
  const Expr x = sketch.input({3, 4});
  sketch.graph.set_name("running total");
  try {
    train::differentiate(x.apply(Accumulate{1}), x.scalar(1), {x});
    FAIL();
  } catch (const std::exception& error) {
    EXPECT_STREQ(error.what(), "running total: Accumulate has no gradient");
  }
}

TEST(Dropout, KeepsItsShareAndTheMeanWithANewMaskForEachKeyAndLayer) {
  constexpr int kCount = 100'000;
  const auto kept = [](float key, uint32_t layer, int i) { return DropoutRule{0.2F, layer}.apply(1, key, i); };
  double sum = 0;
  double by_key = 0;
  double by_layer = 0;
  for (int i = 0; i < kCount; ++i) {
    ASSERT_TRUE(kept(7, 0, i) == 0 || kept(7, 0, i) == 1.25F);
    sum += kept(7, 0, i);
    by_key += kept(7, 0, i) * kept(8, 0, i);
    by_layer += kept(7, 0, i) * kept(7, 1, i);
  }
  for (const double total : {sum, by_key, by_layer}) EXPECT_NEAR(total / kCount, 1, 0.01);
}

}  // namespace
}  // namespace tercel::test
