// The twin is held to the plain evaluation within one step, and the RTL to the twin bit for bit.

#include <gmock/gmock.h>

#include <cstring>
#include <ranges>
#include <thread>

#include "base/fail.hpp"
#include "engine/engine_state.hpp"
#include "ops/movement.hpp"
#include "ops/pool.hpp"
#include "ops/resize.hpp"
#include "support/allocations.hpp"
#include "support/quantised_layers.hpp"

namespace tercel::test {
namespace {

using Settings = std::map<std::string, std::string>;
using Build = std::function<std::vector<Expr>(Sketch&)>;

void expect_same_bits(std::span<const Tensor> actual, std::span<const Tensor> expected) {
  for (const auto& [got, wanted] : std::views::zip(actual, expected)) {
    ASSERT_EQ(std::memcmp(got.data(), wanted.data(), wanted.byte_size()), 0);
  }
}

/// A table and 16-bit factors move a result by a hundredth of a step or so, which carries that share over a border.
void expect_close(const Tensor& actual, const Tensor& expected) {
  if (expected.type() != DataType::UInt8) return [&] { ASSERT_LE(worst_error({&actual, 1}, {&expected, 1}), 2e-3); }();
  int64_t differing = 0;
  for (int64_t i = 0; i < expected.size(); ++i) {
    const int distance = std::abs(actual.data<uint8_t>()[i] - expected.data<uint8_t>()[i]);
    ASSERT_LE(distance, 1) << "element " << i;
    differing += distance;
  }
  ASSERT_LE(differing, 4 + expected.size() / 50);
}

class EachDesign : public testing::TestWithParam<const char*> {
 protected:
  static Engine engine_on(const std::string& device, const Sketch& s, Settings settings = {}) {
    settings["fpga.design"] = GetParam();
    return make_engine(as_model(s.graph), {.device = device, .precision = "int8", .threads = 1, .settings = settings});
  }

  /// Calls `check` with the graph of each of `count` seeds. TERCEL_TEST_SEEDS multiplies the count.
  static void for_seeds(int count, const Build& build, const std::function<void(Sketch&, int)>& check) {
    const char* factor = std::getenv("TERCEL_TEST_SEEDS");
    for (int seed = 0; seed < count * (factor != nullptr ? std::stoi(factor) : 1) && !HasFailure(); ++seed) {
      Sketch s(seed);
      s.finish(build(s));
      SCOPED_TRACE(fmt::format("seed {}\n{}", seed, to_string(s.graph)));
      check(s, seed);
    }
  }

  static void twin_is_right(Sketch& s, int /*seed*/) {
    Runner runner(engine_on("fpga-model", s).state().network());
    const std::vector<Tensor> expected = evaluate(s.graph, s.inputs);
    for (const auto& [got, wanted] : std::views::zip(runner.run(s.inputs), expected)) expect_close(got, wanted);
    for (const auto& [device, schedule] : runner.report(s.inputs).partitions) {
      for (const Step& step : schedule.steps) {
        const bool slides =
            step.as<FusedConv>() != nullptr || step.as<Pool>() != nullptr || step.as<Resize>() != nullptr;
        EXPECT_TRUE(!slides || device == "fpga-model") << step.op->name();
      }
    }
  }

  /// Memory of all speeds, since the order in which the core's units finish depends on it.
  static void rtl_equals_twin(Sketch& s, int seed) {
    const Settings memory{{"fpga.stalls", std::to_string(seed % 4 == 3 ? 0 : seed + 1)},
                          {"fpga.ddr-latency", s.pick({"1", "40", "150"})},
                          {"fpga.ddr-gb-per-s", s.pick({"2.5", "20"})}};
    expect_same_bits(engine_on("fpga-sim", s, memory).run(s.inputs), engine_on("fpga-model", s).run(s.inputs));
  }
};

Build layers_up_to(int64_t size) {
  return [size](Sketch& s) { return std::vector{any_integer_layer(s, size)}; };
}

std::vector<Expr> pool_or_upsampling(Sketch& s) {
  const Expr x = byte_input(s, {s.pick({1, 1, 2}), channels(s), s.between(1, 14), s.between(1, 14)});
  const Grid grid = any_grid(s, x.dim(1));
  const Expr real = x.apply(Dequantise{grid});
  const Resize larger{Taps::repeating(x.dim(2), s.between(1, 3)), Taps::repeating(x.dim(3), s.between(2, 3))};
  const auto axis = [&] {
    return s.chance(2) ? WindowAxis::centred(s.pick({1, 2, 6})) : WindowAxis{.size = 2, .stride = 2, .pad_after = 1};
  };
  return {(s.chance(3) ? real.apply(larger) : real.apply(Pool{PoolKind::Max, {axis(), axis()}})).apply(Quantise{grid})};
}

/// Layers that each read earlier ones, with the joins of a detector's neck.
std::vector<Expr> chain(Sketch& s) {
  const auto filters = [&] { return s.pick<int64_t>({5, 8, 21, 40}); };
  Expr x = byte_input(s, {1, filters(), s.between(2, 9), s.between(2, 9)});
  Grid grid = any_grid(s, x.dim(1));
  for (int64_t block = s.between(2, 4); block > 0; --block) {
    const auto conv = [&](int64_t count) {
      const Conv op{Window(2, WindowAxis::centred(s.between(0, 1)))};
      return integer_conv(s, x, grid, count, op).unary(s.pick({UnaryKind::Silu, UnaryKind::Relu}));
    };
    const Expr y =
        s.chance(2) ? conv(x.dim(1)) + x.apply(Dequantise{grid}) : concat({conv(filters()), conv(filters())}, 1);
    grid = any_grid(s, y.dim(1));
    x = y.apply(Quantise{grid});
    if (s.chance(3)) {
      x = concat({x, x.apply(Pool{PoolKind::Max, Window(2, WindowAxis::centred(1))})}, 1);
      grid.append(Grid(grid));
    } else if (s.chance(2) && x.dim(1) > 4) {
      grid = grid.part(3, x.dim(1) - 4);
      x = x.slice(1, 3, x.dim(1) - 4);
    }
  }
  return {integer_conv(s, x, grid, filters(), {Window(2)})};
}

TEST_P(EachDesign, TwinComputesConvolutions) { for_seeds(100, layers_up_to(20), twin_is_right); }

TEST_P(EachDesign, TwinPoolsAndUpsamples) { for_seeds(30, pool_or_upsampling, twin_is_right); }

TEST_P(EachDesign, RtlConvolvesAsTheTwinDoes) { for_seeds(60, layers_up_to(12), rtl_equals_twin); }

TEST_P(EachDesign, RtlPoolsAndUpsamplesAsTheTwinDoes) { for_seeds(8, pool_or_upsampling, rtl_equals_twin); }

TEST_P(EachDesign, RtlRunsNetworksAsTheTwinDoes) { for_seeds(10, chain, rtl_equals_twin); }

TEST_P(EachDesign, ImagesLargerThanTheChipAreTiled) {
  const auto large = [](Sketch& s) {
    const Expr x = byte_input(s, {1, 3, s.between(100, 120), s.between(110, 130)});
    WindowAxis axis = WindowAxis::centred(1);
    axis.stride = 2;
    return std::vector{integer_conv(s, x, any_grid(s, 3), 20, {Window(2, axis)}).apply(Quantise{any_grid(s, 20)})};
  };
  for_seeds(1, large, twin_is_right);
  for_seeds(1, large, rtl_equals_twin);
}

TEST_P(EachDesign, StemsOfAnyWindow) {
  const auto stem = [](Sketch& s) {
    const Expr x = byte_input(s, {s.pick({1, 2}), s.between(1, 4), s.between(1, 16), s.between(1, 30)});
    const Conv op{{s.window_axis(x.dim(2)), s.window_axis(x.dim(3))}, s.pick<int64_t>({1, 1, x.dim(1)})};
    return std::vector{with_epilogue(s, integer_conv(s, x, any_grid(s, x.dim(1)), op.groups * s.between(1, 40), op))};
  };
  for_seeds(60, stem, twin_is_right);
  for_seeds(10, stem, rtl_equals_twin);
}

TEST_P(EachDesign, AFilterTooDeepForTheChipRunsOnTheCpu) {
  Sketch s;
  const Expr x = byte_input(s, {1, 1500, 3, 3});
  s.finish({integer_conv(s, x, any_grid(s, 1500), 2, {Window(2, WindowAxis::centred(1))})});
  Runner runner(engine_on("fpga-model", s).state().network());
  expect_close(runner.run(s.inputs)[0], evaluate(s.graph, s.inputs)[0]);
  for (const Report::Partition& partition : runner.report(s.inputs).partitions) EXPECT_EQ(partition.device, "cpu");
}

TEST_P(EachDesign, SavingsChangeNoBit) {
  for_seeds(10, chain, [](Sketch& s, int /*seed*/) {
    const std::vector<Tensor> usual = engine_on("fpga-model", s).run(s.inputs);
    for (const char* saving : {"fpga.shared-concat", "fpga.buffer-reuse", "fpga.on-chip-reuse"}) {
      expect_same_bits(engine_on("fpga-model", s, {{saving, "off"}}).run(s.inputs), usual);
    }
  });
}

TEST_P(EachDesign, WhatIsNotQuantisedRunsOnTheCpu) {
  const auto floats = [](Sketch& s) {
    add_random_network(s, static_cast<int>(s.between(1, 16)));
    std::vector<Expr> outputs;
    for (const Value* output : s.graph.outputs()) outputs.emplace_back(s.graph, output);
    return outputs;
  };
  for_seeds(30, floats, [](Sketch& s, int /*seed*/) {
    EXPECT_LE(worst_error(engine_on("fpga-model", s).run(s.inputs), evaluate(s.graph, s.inputs)), 1e-4);
  });
}

TEST_P(EachDesign, AFrameAllocatesNothing) {
  for_seeds(2, chain, [](Sketch& s, int /*seed*/) {
    Context context(engine_on("fpga-model", s));
    context.run(s.inputs);
    const int64_t before = allocation_count();
    context.run(s.inputs);
    EXPECT_EQ(allocation_count(), before);
  });
}

TEST_P(EachDesign, ContextsShareOneCore) {
  Sketch s;
  s.finish(chain(s));
  const Engine engine = engine_on("fpga-model", s);
  std::vector<std::jthread> threads;
  for (unsigned seed = 1; seed <= 3; ++seed) {
    Sketch other(seed);
    byte_input(other, s.inputs[0].shape());
    threads.emplace_back([&engine, inputs = other.inputs, expected = engine.run(other.inputs)] {
      Context context(engine);
      for (int frame = 0; frame < 20; ++frame) expect_same_bits(context.run(inputs), expected);
    });
  }
}

TEST_P(EachDesign, TheFrameAfterAMishapIsRight) {
  Sketch s;
  s.finish({integer_conv(s, byte_input(s, {1, 8, 4, 4}), any_grid(s, 8), 8, {Window(2)})});
  const std::vector<Tensor> expected = engine_on("fpga-model", s).run(s.inputs);
  for (const auto& [mishap, cause] : Settings{{"read-error", "a bus error on a read"},
                                              {"write-error", "a bus error on a write"},
                                              {"bad-descriptor", "a bad descriptor"},
                                              {"hang", "hung"}}) {
    Context context(engine_on("fpga-sim", s, {{"fpga.mishap", mishap}, {"fpga.stalls", "1"}}));
    EXPECT_THAT([&] { context.run(s.inputs); }, testing::ThrowsMessage<Error>(testing::HasSubstr(cause)));
    expect_same_bits(context.run(s.inputs), expected);
  }
}

INSTANTIATE_TEST_SUITE_P(Fpga, EachDesign, testing::Values("ultra96", "zybo"),
                         [](const auto& design) { return design.param; });

}  // namespace
}  // namespace tercel::test
