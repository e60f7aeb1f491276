#include <gmock/gmock.h>

#include "base/numbers.hpp"
#include "engine/engine_state.hpp"
#include "ops/conv.hpp"
#include "support/graphs.hpp"
#include "tercel/error.hpp"

namespace tercel::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;
using Settings = std::map<std::string, std::string>;

class Emulated : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    if (!is_present(GetParam())) GTEST_SKIP() << "this machine has no NVIDIA GPU";
  }

  static std::vector<Tensor> run(const Sketch& sketch, const std::string& precision, const Settings& settings = {},
                                 const char* device = GetParam()) {
    return make_engine(as_model(sketch.graph), {.device = device, .precision = precision, .settings = settings})
        .run(sketch.inputs);
  }

  /// A dense layer called "dense" on one row.
  static float dot(const std::vector<float>& x, const std::vector<float>& w, float bias, const std::string& precision,
                   const Settings& settings = {}) {
    Sketch s;
    const Expr row = s.input(make_tensor({1, std::ssize(x)}, x));
    s.graph.set_name("dense");
    s.finish({plus(matmul(row, row.constant(make_tensor({std::ssize(w), 1}, w))), bias)});
    return *run(s, precision, settings)[0].data<float>();
  }
};

TEST_P(Emulated, E8m23IsAPlainFloatLoop) {
  Sketch s;
  const Expr x = s.input({2, 4, 9, 30});
  const Expr y = s.conv(x, 6, {{3, 2, 1, 1, 0}, {2, 1, 2, 1, 1}}, 2);
  s.finish({y});
  const auto at = [](const Tensor& tensor, const Shape& index) {
    return tensor.data<float>()[position_of(index, Strided::row_major(tensor.shape()))];
  };
  std::vector<float> expected;
  for_each_index(y.shape(), [&](const Shape& out) {
    float sum = 0;
    for_each_index({3, 2, 2}, [&](const Shape& term) {
      const int64_t row = out[2] * 2 + term[0] - 1;
      const int64_t column = out[3] + term[1] * 2 - 1;
      if (row < 0 || column < 0 || column >= 30) return;
      const volatile float product =  // Keeps the compiler from fusing it with the sum.
          at(s.inputs[0], {out[0], out[1] / 3 * 2 + term[2], row, column}) *
          at(*y->operand(1)->constant, {out[1], term[2], term[0], term[1]});
      sum += product;
    });
    expected.push_back(sum + at(*y->operand(2)->constant, {out[1]}));
  });
  EXPECT_EQ(values_of<float>(run(s, "e8m23")[0]), expected);
}

TEST_P(Emulated, RoundsEachPartialSumUnlessTheAccumulatorIsWider) {
  // With two fraction bits, 8 + 1 is a tie that goes back to 8.
  const std::vector<float> x{8, 1, 1, 1};
  const std::vector<float> ones(4, 1);
  EXPECT_EQ(dot(x, ones, 1, "e5m2"), 8);
  EXPECT_EQ(dot({1, 1, 1, 8}, ones, 0, "e5m2"), 12);
  EXPECT_EQ(dot(x, ones, 1, "e5m2", {{"accumulator", "e5m10"}}), 12);
  EXPECT_EQ(dot({1.2F, 9}, {1, 1.4F}, 0, "e5m2", {{"accumulator", "fp32"}}), 1.25 + 8 * 1.5);
  EXPECT_EQ(dot({1.2F, 9}, {1, 1.4F}, 0, "e5m2", {{"accumulator", "fp32"}, {"rounding", "zero"}}), 1 + 8 * 1.25);
}

TEST_P(Emulated, ALayersFormatOverridesItsKinds) {
  EXPECT_EQ(dot({1.125F}, {1}, 0, "e5m2", {{"format.MatMul", "e5m3"}}), 1.125);
  EXPECT_EQ(dot({1.125F}, {1}, 0, "e5m2", {{"format.Conv", "fp32"}}), 1);
  EXPECT_EQ(dot({1.125F}, {1}, 0, "fp32", {{"format.MatMul", "e5m3"}, {"format.dense", "e5m1"}}), 1);
  EXPECT_THAT([] { dot({1}, {1}, 0, "e5m2", {{"format.dens", "fp32"}}); },
              ThrowsMessage<Error>(HasSubstr("format.dens")));
  EXPECT_THAT([] { dot({1}, {1}, 0, "e9m2"); }, ThrowsMessage<Error>(HasSubstr("2 to 8 exponent bits")));
}

TEST_P(Emulated, GivesTheReferencesBitsInEveryMode) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    Sketch s(seed);
    const Expr x = s.input({s.between(1, 2), 6, s.between(5, 24), s.between(5, 24)});
    const Window window{s.window_axis(x.dim(2)), s.window_axis(x.dim(3))};
    const Expr y = s.conv(x, 6 * s.between(1, 3), window, s.pick({1, 2, 6})).unary(UnaryKind::Relu);
    s.finish({matmul(y, y.transpose({0, 1, 3, 2})), matmul(y, s.weights({y.dim(3), 70}))});
    const std::string precision = "e" + std::to_string(s.between(3, 8)) + "m" + std::to_string(s.between(1, 23));
    const Settings settings{{"rounding", s.pick({"nearest", "zero", "stochastic"})},
                            {"subnormals", s.pick({"keep", "flush"})},
                            {"overflow", "saturate"}};
    ASSERT_EQ(worst_error(run(s, precision, settings), run(s, precision, settings, "reference")), 0) << "seed " << seed;
  }
}

TEST_P(Emulated, WideFormatsComputeTheSameNetwork) {
  for (unsigned seed = 0; seed < 25; ++seed) {
    Sketch s(seed);
    add_random_network(s, 10);
    ASSERT_LE(worst_error(run(s, "e8m22"), evaluate(s.graph, s.inputs)), 1e-4) << "seed " << seed;
  }
}

INSTANTIATE_TEST_SUITE_P(, Emulated, testing::Values("cpu", "cuda"), [](const auto& named) { return named.param; });

}  // namespace
}  // namespace tercel::test
