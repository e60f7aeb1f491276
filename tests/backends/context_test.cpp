#include <thread>

#include "backends/suite.hpp"
#include "support/allocations.hpp"

namespace tercel::test {
namespace {

void add_small_detector(Sketch& s) {
  const Expr stem = s.conv(s.input({1, 3, 40, 36}), 32, 1).unary(UnaryKind::Silu);
  const Expr block = stem + s.conv(s.conv(stem, 16).unary(UnaryKind::Mish), 32, 1);
  const Expr head = s.conv(concat({block, s.conv(stem, 32, Window(2, WindowAxis::centred(1)), 32)}, 1), 21);
  s.finish({head.reshape({1, 21, 1440}).transpose({0, 2, 1}).apply(Softmax{2})});
}

TEST_P(EveryBackend, AFrameAllocatesNothing) {
  Sketch sketch;
  add_small_detector(sketch);
  Context context(engine_for(sketch));
  context.run(sketch.inputs);
  if (allocation_count() == 0) GTEST_SKIP() << "allocations are not counted under a sanitizer";
  const int64_t before = allocation_count();
  for (int frame = 0; frame < 5; ++frame) context.run(sketch.inputs);
  EXPECT_EQ(allocation_count(), before);
}

TEST_P(EveryBackend, ContextsRunAtOnceAndRepeatTheirBits) {
  Sketch sketch;
  add_small_detector(sketch);
  const Engine engine = engine_for(sketch);
  std::vector<std::jthread> threads;
  for (int k = 0; k < 4; ++k) {
    // Half of them have an engine of their own.
    threads.emplace_back(
        [inputs = std::vector{sketch.noise({1, 3, 40, 36})}, own = k < 2 ? engine : engine_for(sketch), &sketch] {
          Context context(own);
          const std::vector<Tensor> first = own.run(inputs);
          ASSERT_LE(worst_error(first, evaluate(sketch.graph, inputs)), tolerance());
          for (int frame = 0; frame < 100; ++frame) ASSERT_EQ(worst_error(context.run(inputs), first), 0);
        });
  }
}

TEST_P(EveryBackend, AContextTakesItsOwnOutputs) {
  Sketch sketch;
  const Expr state = sketch.input({1, 16, 9, 9});
  sketch.finish({state.transpose({0, 1, 3, 2}).reverse(1)});
  Context context(engine_for(sketch));
  EXPECT_LE(worst_error(context.run(context.run(sketch.inputs)), sketch.inputs), tolerance());
}

}  // namespace
}  // namespace tercel::test
