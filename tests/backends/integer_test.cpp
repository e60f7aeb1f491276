// Quantised layers. Each is held to the plain evaluation within one step, and must have run on integers.

#include <algorithm>

#include "backends/suite.hpp"
#include "ops/conv.hpp"
#include "ops/movement.hpp"
#include "ops/pool.hpp"
#include "ops/quantise.hpp"
#include "ops/resize.hpp"
#include "support/quantised_layers.hpp"

namespace tercel::test {
namespace {

class Integers {
 public:
  explicit Integers(const BuildOptions& options) : options_(options) {}

  void check(Sketch& s, const std::vector<Expr>& outputs, const std::string& unwanted = "none") const {
    s.finish(outputs);
    Runner runner(make_engine(as_model(s.graph), options_).state().network());
    const std::vector<Tensor> actual = copies_of(runner.run(s.inputs));
    const std::vector<Tensor> expected = evaluate(s.graph, s.inputs);
    for (size_t i = 0; i < expected.size(); ++i) {
      if (expected[i].type() != DataType::UInt8) {
        ASSERT_LE(worst_error({&actual[i], 1}, {&expected[i], 1}), options_.precision == "half" ? 4e-3 : 1e-4)
            << to_string(s.graph);
        continue;
      }
      int64_t differing = 0;
      for (int64_t j = 0; j < expected[i].size(); ++j) {
        const int distance = std::abs(actual[i].data<uint8_t>()[j] - expected[i].data<uint8_t>()[j]);
        ASSERT_LE(distance, 1) << "element " << j << '\n' << to_string(s.graph);
        differing += distance;
      }
      ASSERT_LE(differing, 2 + expected[i].size() / (options_.precision == "half" ? 10 : 200)) << to_string(s.graph);
    }
    for (const Report::Partition& partition : runner.report(s.inputs).partitions) {
      for (const Step& step : partition.schedule.steps) {
        ASSERT_EQ(partition.device, options_.device);
        ASSERT_TRUE(step.is_copy() || (step.op->name() != unwanted && step.kernel != "plain")) << step.op->name();
        ASSERT_TRUE(step.as<FusedConv>() == nullptr || step.int8_flops == step.flops) << to_string(s.graph);
      }
    }
  }

 private:
  BuildOptions options_;
};

TEST_P(EveryBackend, IntegerConvolutions) {
  for (unsigned seed = 0; seed < seeds(150) && !HasFatalFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Sketch s(seed);
    Integers(options()).check(s, {any_integer_layer(s, 20)});
  }
}

TEST_P(EveryBackend, ImagesStayInBytesBetweenConvolutions) {
  for (unsigned seed = 0; seed < seeds(40) && !HasFatalFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Sketch s(seed);
    const Expr x = byte_input(s, {1, channels(s), s.between(2, 14), s.between(2, 14)});
    const Grid input = any_grid(s, x.dim(1));
    const auto branch = [&] {
      return integer_conv(s, x, input, s.pick({8, 16, 21, 64, 70}), {Window(2)}).unary(UnaryKind::Silu);
    };
    const Expr first = branch();
    const Expr second = branch();
    Grid grid = any_grid(s, first.dim(1));
    const Expr half = first.slice(1, 4, 4).apply(Quantise{grid.part(4, 4)});
    grid.append(Grid(grid));
    grid.append(any_grid(s, second.dim(1)));
    const Expr pooled = first.apply(Pool{PoolKind::Max, Window(2, WindowAxis::centred(s.between(1, 3)))});
    Expr joined = concat({first, pooled, second}, 1);
    if (s.chance(2)) joined = joined.apply(Resize{Taps::repeating(x.dim(2), 2), Taps::repeating(x.dim(3), 2)});
    Integers(options()).check(s, {joined.apply(Quantise{grid}), half}, "Quantise");
  }
}

TEST_P(EveryBackend, ConvertsImagesToBytesAndBack) {
  for (unsigned seed = 0; seed < seeds(30) && !HasFatalFailure(); ++seed) {
    Sketch s(seed);
    const Shape shape{s.between(1, 2), channels(s), s.between(1, 20), s.between(1, 20)};
    const Expr reals = s.input(shape, s.pick({1.0F, 1e12F}));
    Integers(options()).check(s, {reals.apply(Quantise{any_grid(s, shape[1])}),
                                  byte_input(s, shape).apply(Dequantise{any_grid(s, shape[1])})});
  }
}

}  // namespace
}  // namespace tercel::test
