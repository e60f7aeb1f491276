// Whatever makes or changes a pair must keep first(p) = second(p + flow(p)).

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "engine/engine_state.hpp"
#include "ops/render_pair.hpp"
#include "ops/sample.hpp"
#include "support/graphs.hpp"
#include "train/flow/augment.hpp"
#include "train/flow/scenes.hpp"
#include "train/flow/textures.hpp"

namespace tercel::test {
namespace {

using train::Random;

Expr render(Sketch& sketch, int64_t count, const flow::Size& size) {
  Tensor scenes(DataType::Float32, {count, scene::kSceneFloats});
  for (int64_t index = 0; index < count; ++index) {
    Random random(0, Random::Use::Scenes, index);
    scene::Scene& scene = scenes.data<scene::Scene>()[index] = train::random_scene(random, size, 2);
    scene.noise = 0;
    scene.gains[1] = scene.gains[0];
  }
  const Expr input = sketch.input(scenes);
  return input.apply(RenderPair{size.height, size.width}, input.constant(train::make_textures(2, 0)));
}

TEST(GeneratedPairs, AgreeUnderTheirFlowAndNoOther) {
  Sketch sketch;
  const Values drawn = render(sketch, 8, {128, 160})->producer->outputs;
  const auto image = [&](size_t index) { return Expr(sketch.graph, drawn[index]); };
  std::vector<Expr> mismatches;
  for (const auto& [scale, offset] : {std::pair(1.0, 0.0), {1, 0.4}, {1, -0.4}, {0.9, 0}, {1.1, 0}}) {
    const Expr difference = image(1).apply(Warp{}, plus(times(image(2), scale), offset)) - image(0);
    // Occluded pixels count no more than any other that is clearly wrong.
    mismatches.push_back(
        difference.unary(UnaryKind::Abs).unary(UnaryKind::Clip, 0, 0.03F).reduce(ReduceKind::Mean, all_axes(4)));
  }
  sketch.finish(mismatches);
  const std::vector<Tensor> results = evaluate(sketch.graph, sketch.inputs);
  for (const Tensor& other : std::span(results).subspan(1))
    EXPECT_LT(*results.front().data<float>(), *other.data<float>());
}

TEST(GeneratedPairs, AreTheSameOnCuda) {
  if (!is_present("cuda")) GTEST_SKIP() << "this machine has no NVIDIA GPU";
  Sketch sketch;
  sketch.graph.set_outputs(render(sketch, 4, {70, 90})->producer->outputs);
  const Engine engine = make_engine(as_model(sketch.graph), {.device = "cuda"});
  EXPECT_LT(worst_error(engine.run(sketch.inputs), evaluate(sketch.graph, sketch.inputs)), 5e-3);
}

TEST(Augmentation, ChangesTheFlowWithTheFrames) {
  // Red and green tell where in the scene a pixel is, and the scene moves by (8, -4).
  constexpr int kSide = 120;
  flow::Example example{{kSide, kSide}, {kSide, kSide}, {kSide, kSide}};
  for (int y = 0; y < kSide; ++y) {
    for (int x = 0; x < kSide; ++x) {
      std::ranges::copy(std::array{0, 60 + y, 60 + x}, example.first.row(y) + ptrdiff_t{3} * x);
      std::ranges::copy(std::array{0, 64 + y, 52 + x}, example.second.row(y) + ptrdiff_t{3} * x);
      example.truth.uv.append_range(std::array{x % 2 == 0 ? 8 : NAN, x % 2 == 0 ? -4 : NAN});
    }
  }
  constexpr int64_t kCut = 64;
  double mismatch = 0;
  double known = 0;
  for (int seed = 0; seed < 20; ++seed) {
    std::vector<uint8_t> first(3 * kCut * kCut);
    std::vector<uint8_t> second(first.size());
    std::vector<float> truth(first.size());
    Random random(seed, Random::Use::Augmentation);
    train::cut_out(example, &random, {{kCut, kCut}, first, second, truth});
    for (int64_t y = 24; y < 40; ++y) {
      for (int64_t at = 3 * (y * kCut + 24); at < 3 * (y * kCut + 40); at += 3) {
        const int64_t to = at + 3 * (std::lround(truth[at + 1]) * kCut + std::lround(truth[at]));
        mismatch += truth[at + 2] * static_cast<float>(std::abs(first[at] - second.at(to)) +
                                                       std::abs(first[at + 1] - second.at(to + 1)));
        known += truth[at + 2];
      }
    }
  }
  EXPECT_NEAR(known / (20 * 16 * 16), 0.5, 0.05);
  // Without the flow it would be 12. What remains is the second frame's own tone.
  EXPECT_LT(mismatch / known, 3.5);
}

}  // namespace
}  // namespace tercel::test
