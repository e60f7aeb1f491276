// Teaching optical flow, from generated pairs or from files.

#include <algorithm>
#include <cstring>
#include <set>

#include "base/fail.hpp"
#include "base/numbers.hpp"
#include "base/text.hpp"
#include "model/settings.hpp"
#include "ops/pool.hpp"
#include "ops/quantise.hpp"
#include "ops/render_pair.hpp"
#include "train/flow/augment.hpp"
#include "train/flow/scenes.hpp"
#include "train/flow/textures.hpp"
#include "train/task.hpp"

namespace tercel::train {
namespace {

/// [N,1], in steps that each leave many sums to work on side by side.
Expr mean_of_each(const Expr& image) {
  return image.reduce(ReduceKind::Mean, {3}).reduce(ReduceKind::Mean, {2}).reshape({image.dim(0), 1});
}

/// The true flow, and where it is sparse, zero at each unknown pixel with the share of each pixel that is known.
struct Truth {
  Expr flow;
  std::optional<Expr> known;

  [[nodiscard]] Truth halved() const {
    const Pool halve{PoolKind::Average, Window(2, {2, 2})};
    return {flow.apply(halve), known.transform([&](const Expr& share) { return share.apply(halve); })};
  }
  [[nodiscard]] Expr difference(const Expr& estimate) const {
    return estimate - (known ? flow / plus(*known, 1e-6) : flow);
  }
  [[nodiscard]] Expr mean(const Expr& errors) const {
    return known ? mean_of_each(errors * *known) / plus(mean_of_each(*known), 1e-6) : mean_of_each(errors);
  }
};

Expr endpoint_error(const Expr& difference) {
  return plus((difference * difference).reduce(ReduceKind::Sum, {1}), 1e-6).unary(UnaryKind::Sqrt);
}

/// PWC-Net's loss for fine-tuning, (|u| + |v| + 0.01)^0.4, which gives outliers little say.
Expr robust_error(const Expr& difference) {
  const Expr distance = plus(difference.unary(UnaryKind::Abs).reduce(ReduceKind::Sum, {1}), 0.01);
  return times(distance.unary(UnaryKind::Log), 0.4).unary(UnaryKind::Exp);
}

class FlowTask : public Task {
 public:
  [[nodiscard]] const Model& model() const override { return model_; }
  [[nodiscard]] std::string loss_name() const override {
    return fmt::format("{} {}x{}", robust_ ? "robust" : "multiscale", size.height, size.width);
  }

  [[nodiscard]] Assessment assess(Split /*split*/, const std::vector<Expr>& batch, Network& network) const override {
    const auto [first, second, truth] = unpack(batch);
    const Expr flow = flow::resized(recipe_.flow(network(recipe_.inputs(converted(first), converted(second)))), size);
    flow.graph().set_name("loss");
    const auto error = robust_ ? robust_error : endpoint_error;
    Expr losses = truth.mean(error(truth.difference(flow)));

    constexpr double kCoarseShare = 0.25;
    const std::string levels = setting(model_, "flow-levels").value_or("");
    const std::vector<std::string_view> words = split(levels, " ");
    std::vector<Truth> pyramid{truth};
    for (size_t i = 0; i + 1 < words.size(); i += 2) {
      const Expr coarse = times(network.find(std::string(words[i])), parse_number(words[i + 1]));
      while (pyramid.back().flow.dim(3) > coarse.dim(3)) pyramid.push_back(pyramid.back().halved());
      const Truth& own =
          *std::ranges::find_if(pyramid, [&](const Truth& level) { return level.flow.dim(3) <= coarse.dim(3); });
      losses = losses + times(own.mean(error(own.difference(coarse))), kCoarseShare);
    }
    return {losses, {truth.mean(endpoint_error(truth.difference(flow)))}};
  }

  [[nodiscard]] double error(const Row& /*example*/, const Row& predictions) const override {
    return predictions.in(0)[0];
  }

  void describe(const std::optional<Score>& score, report::Document& document) const override {
    if (score) document.figures.emplace_back("epe", score->error);
  }

 protected:
  /// RGB from 0 to 1.
  struct Frames {
    Expr first;
    Expr second;
    Truth truth;
  };

  FlowTask(Model model, const TaskOptions& options)
      : model_(std::move(model)),
        recipe_(model_),
        robust_(choose("loss", options.loss.empty() ? "multiscale" : options.loss, {"multiscale", "robust"}) == 1) {
    size =
        recipe_.input_size(options.size.empty() ? flow::Size{384, 448} : flow::Size{options.size[0], options.size[1]});
    usual.rate = options.fine_tuning ? 1e-4 : 6e-4;
  }

  [[nodiscard]] virtual Frames unpack(const std::vector<Expr>& batch) const = 0;

  flow::Size size;
  Recipe usual{.batch = 8, .schedule = Schedule::Linear, .patience = 0};

 private:
  [[nodiscard]] Expr converted(Expr frame) const {
    const ImageConversion& conversion = recipe_.conversion();
    const auto per_channel = [&](const std::vector<float>& numbers) {
      return frame.constant(make_tensor({std::ssize(numbers), 1, 1}, numbers));
    };
    if (conversion.order == ChannelOrder::Bgr) frame = frame.reverse(1);
    if (conversion.order == ChannelOrder::Grey)
      frame = (frame * per_channel({0.299F, 0.587F, 0.114F})).reduce(ReduceKind::Sum, {1});
    std::vector<float> scales(conversion.scale, conversion.scale + frame.dim(1));
    for (float& scale : scales) scale *= 255;
    return frame * per_channel(scales) + per_channel({conversion.offset, conversion.offset + frame.dim(1)});
  }

  Model model_;
  flow::Recipe recipe_;
  bool robust_;
};

/// A batch is only the scenes. The device draws them.
class Generated final : public FlowTask {
 public:
  Generated(Model model, const TaskOptions& options)
      : FlowTask(std::move(model), options),
        seed_(options.seed),
        held_out_(options.validation == 0 ? 0
                  : options.limit > 0     ? options.limit
                                          : 256),
        textures_(make_textures(options.limit > 0 ? std::min(options.limit, kTextures) : kTextures, options.seed)) {
    usual.steps = 100'000;
  }

  [[nodiscard]] Recipe usual_recipe() const override { return usual; }
  [[nodiscard]] int64_t count(Split split) const override {
    return split == Split::Training ? kEndless : split == Split::Validation ? held_out_ : 0;
  }
  [[nodiscard]] Types batch_types(Split /*split*/, int64_t count) const override {
    return {{DataType::Float32, {count, scene::kSceneFloats}}};
  }

  bool load(Split split, int64_t index, Random* /*augmentation*/, const Row& row) const override {
    Random random(seed_, Random::Use::Scenes, split == Split::Training ? index : ~index);
    const scene::Scene scene = random_scene(random, size, textures_.shape()[0]);
    std::memcpy(row.in(0).data(), &scene, sizeof scene);
    return true;
  }

 private:
  static constexpr int64_t kTextures = 96;

  [[nodiscard]] Frames unpack(const std::vector<Expr>& batch) const override {
    Graph& graph = batch[0].graph();
    const Values drawn =
        graph.add_node(make_operator(RenderPair{size.height, size.width}), {batch[0], graph.constant(textures_)});
    return {{graph, drawn[0]}, {graph, drawn[1]}, {{graph, drawn[2]}}};
  }

  uint64_t seed_;
  int64_t held_out_;
  Tensor textures_;
};

/// A batch is the fields of Cutouts.
class Recorded final : public FlowTask {
 public:
  Recorded(Model model, const TaskOptions& options) : FlowTask(std::move(model), options) {
    for (const std::filesystem::path& folder : options.data) {
      std::vector<flow::Pair> pairs = flow::find_pairs(folder);
      if (options.limit > 0) pairs.resize(std::min(std::ssize(pairs), options.limit));
      // The last pairs are held out, and with them the rest of their sequences.
      const double share = options.validation < 0 ? 0.1 : options.validation;
      std::set<std::string> held;
      for (const flow::Pair& pair : std::span(pairs).last(std::lround(share * static_cast<double>(pairs.size()))))
        held.insert(pair.sequence);
      for (const flow::Pair& pair : pairs) (held.contains(pair.sequence) ? validation_ : training_).push_back(pair);
    }
    usual.steps = std::max<int64_t>(40 * std::ssize(training_) / usual.batch, 200);
  }

  [[nodiscard]] Recipe usual_recipe() const override { return usual; }
  [[nodiscard]] int64_t count(Split split) const override {
    return split == Split::Test ? 0 : std::ssize(pairs(split));
  }

  [[nodiscard]] Types batch_types(Split /*split*/, int64_t count) const override {
    const Shape shape{count, size.height, size.width, 3};
    return {{DataType::UInt8, shape}, {DataType::UInt8, shape}, {DataType::Float32, shape}};
  }

  bool load(Split split, int64_t index, Random* augmentation, const Row& row) const override {
    cut_out(flow::read_example(pairs(split)[index]), augmentation,
            {size, row.in<uint8_t>(0), row.in<uint8_t>(1), row.in(2)});
    return true;
  }

 private:
  [[nodiscard]] const std::vector<flow::Pair>& pairs(Split split) const {
    return split == Split::Training ? training_ : validation_;
  }

  [[nodiscard]] Frames unpack(const std::vector<Expr>& batch) const override {
    const Dequantise levels{{std::vector(3, 1 / 255.0F), std::vector(3, 0.0F)}};
    const Expr truth = batch[2].move_axis(3, 1);
    return {batch[0].move_axis(3, 1).apply(levels),
            batch[1].move_axis(3, 1).apply(levels),
            {truth.slice(1, 0, 2), truth.slice(1, 2, 1)}};
  }

  std::vector<flow::Pair> training_;
  std::vector<flow::Pair> validation_;
};

}  // namespace

std::unique_ptr<Task> flow_task(Model model, const TaskOptions& options) {
  if (options.data == std::vector<std::filesystem::path>{"generated"})
    return std::make_unique<Generated>(std::move(model), options);
  return std::make_unique<Recorded>(std::move(model), options);
}

}  // namespace tercel::train
