#include "runtime/schedule.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "ops/conv.hpp"
#include "ops/views.hpp"
#include "runtime/lowering.hpp"
#include "runtime/memory_planner.hpp"
#include "support/graphs.hpp"

namespace tercel::test {
namespace {

/// A device whose convolutions need images aligned to eight channels.
class AlignedRules final : public LayoutRules {
  [[nodiscard]] OperandLayouts layouts(const Node& node) const override {
    if (node.as<FusedConv>() == nullptr) return {};
    return {{Layout::ChannelsLast, Layout::Weight, Layout::Weight, Layout::Any}, Layout::ChannelsLast};
  }
  [[nodiscard]] int64_t pitch(int64_t channels, DataType /*type*/) const override { return (channels + 7) / 8 * 8; }
  [[nodiscard]] bool is_aligned(const View& view) const override {
    return view.offset % 8 == 0 && view.pitch() % 8 == 0;
  }
};

Schedule schedule_of(Sketch& sketch) {
  rewrite(sketch.graph, std::array{lowering::fuse_conv_epilogue()});
  return make_schedule(sketch.graph, AlignedRules());
}

/// Apart from those that bring the input in and take the output out.
int64_t inner_copies(const Schedule& schedule) {
  return std::ranges::count_if(schedule.steps, [&](const Step& step) {
    const auto in_arena = [&](const View& view) { return schedule.buffers[view.buffer].kind == Buffer::Kind::Arena; };
    return step.is_copy() && in_arena(step.reads[0]) && in_arena(step.writes[0]);
  });
}

TEST(Schedule, AnEpilogueIsOneStep) {
  Sketch s;
  const Expr x = s.input({1, 8, 5, 5});
  s.finish({(x + s.conv(x, 8, 1).unary(UnaryKind::Mish)).unary(UnaryKind::Relu)});
  schedule_of(s);
  EXPECT_EQ(operators_of(s.graph), "FusedConv");
}

TEST(Schedule, NestedConcatsAndSplitsAreViews) {
  Sketch s;
  Expr x = s.conv(s.input({1, 3, 6, 7}), 16);
  for (int i = 0; i < 3; ++i) x = concat({s.conv(x.slice(1, 8, 8), 24), x}, 1);
  s.finish({s.conv(x, 8)});
  EXPECT_EQ(inner_copies(schedule_of(s)), 0);
}

TEST(Schedule, OnlyAMisalignedPartIsCopied) {
  Sketch s;
  const Expr x = s.input({1, 8, 6, 7});
  s.finish({s.conv(concat({s.conv(x, 4), s.conv(x, 4), s.conv(x, 80)}, 1), 8)});
  EXPECT_EQ(inner_copies(schedule_of(s)), 1);
}

TEST(Schedule, HeadsWriteStraightIntoTheOutput) {
  Sketch s;
  const Expr x = s.input({1, 5, 5, 8}).move_axis(3, 1);
  const auto head = [&] { return concat({s.conv(x, 8), s.conv(x, 16)}, 1).reshape({1, 24, 25}); };
  s.finish({concat({head(), head()}, 2).transpose({0, 2, 1})});
  EXPECT_EQ(schedule_of(s).steps.size(), 4);
}

TEST(Schedule, AReshapedViewAddressesTheSameElements) {
  int views = 0;
  for (unsigned seed = 0; seed < 500; ++seed) {
    Sketch s(seed);
    const auto factors = [&] {
      Shape shape(s.between(1, 4), 1);
      for (const int64_t factor : {2, 2, 3, 5}) shape[s.between(0, std::ssize(shape) - 1)] *= factor;
      return shape;
    };
    const Shape shape = factors();
    Axes order = all_axes(shape.size());
    std::rotate(order.begin(), order.begin() + s.between(0, std::ssize(order) - 1), order.end());
    const Strided layout = Strided::in_order(shape, order, shape[order.back()] + s.between(0, 1));
    const Tensor memory = s.noise({120});
    const Reshape reshape{factors()};
    if (const auto view = reshape.view(layout)) {
      ++views;
      ASSERT_EQ(worst_error(std::array{gather_elements(memory, *view)},
                            std::array{gather_elements(memory, layout).reshaped(reshape.shape)}),
                0);
    } else {
      ASSERT_FALSE(layout.is_row_major());
    }
  }
  EXPECT_GT(views, 200);
}

TEST(MemoryPlanner, AChainNeedsTwoBuffers) {
  Sketch s;
  Expr x = s.input({1, 16, 8, 8});
  for (int i = 0; i < 200; ++i) x = s.conv(x, 16);
  s.finish({x});
  for (const bool concurrent : {false, true}) {
    Schedule schedule = schedule_of(s);
    plan_memory(schedule, {.concurrent = concurrent});
    EXPECT_EQ(schedule.arena_bytes, 2 * x->size() * sizeof(float));
  }
}

struct Block {
  size_t offset = 0;
  size_t bytes = 0;
  std::set<size_t> steps;
};

std::vector<Block> blocks_of(const Schedule& schedule) {
  std::vector<Block> blocks;
  for (const Buffer& buffer : schedule.buffers)
    blocks.push_back({buffer.offset, buffer.kind == Buffer::Kind::Arena ? buffer.bytes : 0});
  for (size_t s = 0; s < schedule.steps.size(); ++s) {
    for (const View& view : schedule.steps[s].reads) blocks[view.buffer].steps.insert(s);
    for (const View& view : schedule.steps[s].writes) blocks[view.buffer].steps.insert(s);
    blocks.push_back({schedule.steps[s].scratch_offset, schedule.steps[s].scratch_bytes, {s}});
  }
  std::erase_if(blocks, [](const Block& block) { return block.bytes == 0 || block.steps.empty(); });
  return blocks;
}

TEST(MemoryPlanner, SharesSpaceOnlyBetweenOrderedSteps) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    Sketch s(seed);
    add_random_network(s, 60);
    Schedule schedule = schedule_of(s);
    const bool concurrent = seed % 2 == 0;
    std::vector<std::set<size_t>> finished_before;
    for (Step& step : schedule.steps) {
      step.scratch_bytes = s.chance(4) ? s.between(1, 5000) : 0;
      std::set<size_t> earlier;
      for (const size_t other : concurrent ? step.predecessors : all_axes(finished_before.size())) {
        earlier.insert(other);
        if (concurrent) earlier.insert(finished_before[other].begin(), finished_before[other].end());
      }
      finished_before.push_back(earlier);
    }
    plan_memory(schedule, {.concurrent = concurrent});

    const auto precedes = [&](const Block& a, const Block& b) {
      return std::ranges::all_of(b.steps,
                                 [&](size_t step) { return std::ranges::includes(finished_before[step], a.steps); });
    };
    const std::vector<Block> blocks = blocks_of(schedule);
    for (const Block& a : blocks) {
      ASSERT_LE(a.offset + a.bytes, schedule.arena_bytes);
      for (const Block& b : blocks) {
        if (&a == &b || a.offset >= b.offset + b.bytes || b.offset >= a.offset + a.bytes) continue;
        ASSERT_TRUE(precedes(a, b) || precedes(b, a)) << "seed " << seed;
      }
    }
  }
}

}  // namespace
}  // namespace tercel::test
