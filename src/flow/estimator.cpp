#include <algorithm>
#include <array>

#include "base/fail.hpp"
#include "engine/engine_state.hpp"
#include "flow/stages.hpp"
#include "tasks/image_input.hpp"
#include "tercel/flow.hpp"

namespace tercel {

struct FlowEstimator::State {
  /// What frames of one size need. The two extractors take turns, so each one's results outlast the next frame.
  struct Runners {
    flow::Size size;
    std::array<Runner, 2> extractors;
    Runner matcher;
    std::vector<Tensor> features;  ///< The earlier frame's, then the later one's.
    size_t frames = 0;
  };

  Engine engine;
  flow::Recipe recipe;
  std::optional<Runners> runners;

  void prepare(const flow::Size& size) {
    std::optional<flow::Stages> stages;
    const auto program = [&](std::string_view name, Model::Body flow::Stages::* stage) {
      return engine.state().task(fmt::format("flow {} {}x{}", name, size.width, size.height), [&] {
        if (!stages) stages = flow::cut_into_stages(engine.state().model(), recipe, size);
        return *stages.*stage;
      });
    };
    const auto extractor = program("features", &flow::Stages::features);
    runners = Runners{size,
                      {Runner(extractor), Runner(extractor)},
                      Runner(program("matching", &flow::Stages::matching)),
                      std::vector<Tensor>(2 * extractor->body().outputs.size())};
  }
};

FlowEstimator::FlowEstimator(const Engine& engine)
    : state_(std::make_unique<State>(engine, flow::Recipe(engine.state().model()))) {}
FlowEstimator::FlowEstimator(FlowEstimator&& other) noexcept = default;
FlowEstimator& FlowEstimator::operator=(FlowEstimator&& other) noexcept = default;
FlowEstimator::~FlowEstimator() = default;

void FlowEstimator::restart() {
  if (state_->runners) state_->runners->frames = 0;
}

FlowField FlowEstimator::infer(const FrameView& first, const FrameView& second) {
  restart();
  next(first);
  return next(second).value();
}

std::optional<FlowField> FlowEstimator::next(const FrameView& frame) {
  const Frame pixels = tasks::frame_of(frame);
  const flow::Size size{frame.height, frame.width};
  if (const auto& runners = state_->runners; !runners || runners->size != size) {
    if (runners && runners->frames > 0)
      fail("the frames differ in size: {}x{}, then {}x{}", runners->size.width, runners->size.height, size.width,
           size.height);
    state_->prepare(size);
  }
  auto& [own_size, extractors, matcher, features, frames] = *state_->runners;
  const std::span<const Tensor> latest = extractors[frames % 2].run({}, pixels);
  const auto later = features.begin() + std::ssize(latest);
  std::swap_ranges(features.begin(), later, later);
  std::ranges::copy(latest, later);
  if (++frames == 1) return std::nullopt;
  const Tensor& flow = matcher.run(features).front();
  return FlowField{frame.width, frame.height, {flow.data<float>(), static_cast<size_t>(flow.size())}};
}

}  // namespace tercel
