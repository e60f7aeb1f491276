#include "passes/simplify.hpp"

#include <gtest/gtest.h>

#include <numbers>

#include "graph/rewrite.hpp"
#include "ops/conv.hpp"
#include "ops/movement.hpp"
#include "ops/pool.hpp"
#include "ops/sample.hpp"
#include "support/graphs.hpp"
#include "tercel/error.hpp"

namespace tercel::test {
namespace {

using enum UnaryKind;

class Simplify : public testing::Test {
 protected:
  /// The operators that are left, having checked that the outputs are the same.
  std::string after(const std::vector<Expr>& outputs) {
    s.finish(outputs);
    Graph graph = s.graph.clone();
    simplify(graph);
    EXPECT_LE(worst_error(evaluate(graph, s.inputs), evaluate(s.graph, s.inputs)), 1e-5);
    return operators_of(graph);
  }

  Expr max_pool(int64_t radius) { return x.apply(Pool{PoolKind::Max, Window(2, WindowAxis::centred(radius))}); }

  Expr costs(const Expr& second, bool rows_first) {
    const Expr padded = second.apply(Pad{{0, 0, 1, 1}, {0, 0, 1, 1}}, x.scalar(0));
    std::vector<Expr> shifts;
    for (int i = 0; i < 9; ++i) {
      shifts.push_back((x * padded.slice(rows_first ? 2 : 3, i / 3, 10).slice(rows_first ? 3 : 2, i % 3, 10))
                           .reduce(ReduceKind::Mean, {1}));
    }
    return concat(shifts, 1);
  }

  /// The first coordinate follows the flow's channel `first`.
  Expr warped(int64_t first, bool align_corners) {
    const Expr flow = times(s.input({1, 2, 10, 10}), 1.25);
    const Expr pixels = x.iota(10).cast(DataType::Float32);
    const auto normalised = [](const Expr& position) { return plus(times(position, 2.0 / 9), -1).unsqueeze(3); };
    const Expr grid = concat(
        {normalised(pixels + flow.select(1, first)), normalised(pixels.along(0, 2) + flow.select(1, 1 - first))}, 3);
    return x.apply(GridSample{Interpolation::Linear, Outside::Border, align_corners}, grid);
  }

  Sketch s;
  Expr x = s.input({1, 6, 10, 10}, 2);
};

TEST_F(Simplify, MergesEqualNodesAndDropsDeadOnes) {
  static_cast<void>(x.unary(Exp));
  EXPECT_EQ(after({x.unary(Tanh) + (x * x.scalar(1)).unary(Tanh)}), "Tanh Add");
}

TEST_F(Simplify, KeepsNodesThatDifferInAnAttribute) {
  EXPECT_EQ(after({x.unary(LeakyRelu, 0.1F) + x.unary(LeakyRelu, 0.1000001F)}), "LeakyRelu LeakyRelu Add");
}

TEST_F(Simplify, FoldsBatchNormAndPadding) {
  const Expr y = s.conv(x.pad(2, 1, 2), 5, 1);
  EXPECT_EQ(after({(y - s.weights({5, 1, 1})) / s.weights({5, 1, 1}) * s.weights({5, 1, 1}) + x.scalar(2)}), "Conv");
}

TEST_F(Simplify, FoldsIntoAGroupedTransposedConvolution) {
  const Expr y = x.apply(ConvTranspose{Window(2, {2, 2}), 3}, s.weights({6, 4, 2, 2}), s.weights({12}));
  EXPECT_EQ(after({y * s.weights({12, 1, 1})}), "ConvTranspose");
}

TEST_F(Simplify, LeavesAConvolutionThatOthersRead) {
  const Expr y = s.conv(x, 5);
  EXPECT_EQ(after({y, y * s.weights({5, 1, 1})}), "Conv Mul");
}

TEST_F(Simplify, RecognisesSiluAndMish) {
  EXPECT_EQ(after({x.unary(Sigmoid) * x, x * x.unary(Softplus).unary(Tanh)}), "Silu Mish");
}

TEST_F(Simplify, RecognisesGeluWhereverTheHalfStands) {
  const Expr erf = plus((x / x.scalar(std::numbers::sqrt2)).unary(Erf), 1);
  EXPECT_EQ(after({times(x * erf, 0.5), times(x, 0.5) * erf, x * times(erf, 0.5)}), "Gelu");
}

TEST_F(Simplify, RecognisesHardSwish) {
  const Expr relu6 = plus(x, 3).unary(Clip, 0, 6);
  EXPECT_EQ(after({x * relu6 / x.scalar(6), x * (relu6 / x.scalar(6)), x * x.unary(HardSigmoid, 1.0F / 6, 0.5F)}),
            "HardSwish");
}

TEST_F(Simplify, LeavesAGateOfAnotherValue) {
  EXPECT_EQ(after({x * times(x, 1.702).unary(Sigmoid)}), "Mul Sigmoid Mul");
}

TEST_F(Simplify, RecognisesLayerNorm) {
  const Expr centred = x - x.reduce(ReduceKind::Mean, {3});
  const Expr variance = binary(BinaryKind::Pow, centred, x.scalar(2)).reduce(ReduceKind::Mean, {3});
  EXPECT_EQ(after({centred / plus(variance, 1e-5).unary(Sqrt)}), "Normalise");
}

TEST_F(Simplify, RecognisesFocusInBothOrders) {
  const auto part = [&](int64_t row, int64_t column) { return x.slice(2, row, 5, 2).slice(3, column, 5, 2); };
  EXPECT_EQ(after({concat({part(0, 0), part(1, 0), part(0, 1), part(1, 1)}, 1),
                   concat({part(0, 0), part(0, 1), part(1, 0), part(1, 1)}, 1)}),
            "SpaceToDepth SpaceToDepth");
}

TEST_F(Simplify, CascadesPoolsInAnyOrder) {
  s.finish({concat({max_pool(6), max_pool(2), max_pool(4)}, 1)});
  const std::vector<Tensor> expected = evaluate(s.graph, s.inputs);
  simplify(s.graph);
  EXPECT_EQ(worst_error(evaluate(s.graph, s.inputs), expected), 0);
  ASSERT_EQ(operators_of(s.graph), "MaxPool MaxPool MaxPool Concat");
  for (int i = 0; i < 3; ++i) EXPECT_EQ(s.graph.nodes()[i]->as<Pool>()->window[0].size, 5);
}

TEST_F(Simplify, CancelsTransposesAroundChannelsLastLayers) {
  const Expr y = (s.conv(x, 4).move_axis(1, 3) + s.weights({4})).unary(Relu);
  EXPECT_EQ(after({s.conv(concat({y, y.unary(Tanh)}, 3).pad(1, 1, 1).move_axis(3, 1), 4)}),
            "Conv Relu Tanh Concat Conv");
}

TEST_F(Simplify, RecognisesACostVolume) { EXPECT_EQ(after({costs(s.input(x.shape()), true)}), "CostVolume"); }

TEST_F(Simplify, LeavesCostsInAnotherOrder) {
  EXPECT_TRUE(after({costs(s.input(x.shape()), false)}).ends_with("Concat"));
}

TEST_F(Simplify, RecognisesAWarp) { EXPECT_EQ(after({warped(0, true)}), "Mul Warp"); }

TEST_F(Simplify, LeavesGridsThatAreNotWarps) {
  EXPECT_FALSE(after({warped(1, true), warped(0, false)}).contains("Warp"));
}

TEST_F(Simplify, RefusesAPatchOfAnotherShape) {
  s.finish({x.unary(Relu)});
  const Rule faulty{"faulty", [](Graph& graph, const Node& node) {
                      return replace(node, Expr(graph, node.inputs[0]).slice(1, 0, 1));
                    }};
  EXPECT_THROW(rewrite(s.graph, std::array{faulty}), Error);
}

TEST(SimplifyAtRandom, KeepsTheOutputs) {
  for (unsigned seed = 1000; seed < 1200; ++seed) {
    Sketch sketch(seed);
    add_random_network(sketch, 16);
    const std::vector<Tensor> expected = evaluate(sketch.graph, sketch.inputs);
    simplify(sketch.graph);
    ASSERT_LE(worst_error(evaluate(sketch.graph, sketch.inputs), expected), 1e-5) << "seed " << seed;
  }
}

}  // namespace
}  // namespace tercel::test
