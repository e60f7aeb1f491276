#include "flow/recipe.hpp"

#include <algorithm>
#include <array>

#include "base/fail.hpp"
#include "model/settings.hpp"
#include "ops/resize.hpp"
#include "tasks/image_input.hpp"

namespace tercel::flow {
namespace {

/// The axis that has the channels of the model's frames, if it takes two.
std::optional<size_t> channel_axis(const Model& model) {
  const std::vector<TensorInfo>& inputs = model.body.inputs;
  if (inputs.empty() || inputs.size() > 2 || inputs[0].shape.size() != 4 || inputs[0].shape != inputs.back().shape)
    return {};
  for (const size_t axis : {1, 3}) {
    const int64_t both = inputs[0].shape[axis] * std::ssize(inputs);
    if (both == 2 || both == 6) return axis;
  }
  return {};
}

Taps linear_taps(int64_t from, int64_t to) {
  Taps taps{.count = 2};
  for (int64_t i = 0; i < to; ++i) {
    const double position = std::clamp<double>((i + 0.5) * from / to - 0.5, 0, from - 1);
    const auto first = static_cast<int32_t>(position);
    const auto fraction = static_cast<float>(position - first);
    taps.sources.append_range(std::array{first, std::min<int32_t>(first + 1, from - 1)});
    taps.weights.append_range(std::array{1 - fraction, fraction});
  }
  return taps;
}

}  // namespace

bool is_flow_model(const Model& model) {
  // A classifier may take two channels too.
  const auto may_be_a_field = [](const TensorInfo& output) { return !output.ranked || output.shape.size() > 2; };
  return setting(model, "task")
      .transform([](const std::string& task) { return task == "flow"; })
      .value_or(channel_axis(model) && std::ranges::any_of(model.body.outputs, may_be_a_field));
}

Recipe::Recipe(const Model& model) : stacked_(model.body.inputs.size() == 1) {
  const std::optional<size_t> axis = channel_axis(model);
  require(axis.has_value(),
          "a flow model takes two images of 1 or 3 channels, or one of 2 or 6, and this one does not");
  const Shape& shape = model.body.inputs.front().shape;
  require(shape[0] == 1 || shape[0] == kOpenDimension, "the model takes {} pairs at a time; export it for one",
          shape[0]);
  channels_last_ = axis == 3;
  const Size size{shape[channels_last_ ? 1 : 2], shape[channels_last_ ? 2 : 3]};
  if (size.height != kOpenDimension && size.width != kOpenDimension) fixed_ = size;
  stretches_ = choose("fit", setting(model, "fit").value_or("top-left"), {"top-left", "stretch"}) == 1 || fixed_;
  multiple_ = static_cast<int64_t>(number_setting(model, "multiple", 64, 1, 1024));
  scale_ = number_setting(model, "flow-scale", 1, -1e6F, 1e6F);

  const Model one_frame{.body = {.inputs = {{.shape = {1, shape[*axis] / (stacked_ ? 2 : 1), 1, 1}}}},
                        .metadata = model.metadata};
  conversion_ = tasks::image_input(one_frame, {}).conversion;
  if (const auto name = setting(model, "flow-output")) {
    output_ = std::ranges::find(model.body.outputs, *name, &TensorInfo::name) - model.body.outputs.begin();
    require(output_ < model.body.outputs.size(), "the model has no output {}", *name);
  }
}

Size Recipe::input_size(const Size& frame) const {
  return fixed_.value_or(Size{round_up(frame.height, multiple_), round_up(frame.width, multiple_)});
}

std::vector<Expr> Recipe::inputs(const Expr& first, const Expr& second) const {
  std::vector<Expr> inputs = stacked_ ? std::vector{concat({first, second}, 1)} : std::vector{first, second};
  for (Expr& input : inputs) input = channels_last_ ? input.move_axis(1, 3) : input;
  return inputs;
}

Expr Recipe::flow(const std::vector<Expr>& outputs) const {
  // Of several estimates, the last of the largest is the most refined.
  std::optional<Expr> best;
  for (size_t i = 0; i < outputs.size(); ++i) {
    Expr output = outputs[i];
    if (output_.value_or(i) != i || output.rank() != 4) continue;
    if (output.dim(3) == 2 && (channels_last_ || output.dim(1) != 2)) output = output.move_axis(3, 1);
    if (output.dim(1) == 2 && (!best || output->size() >= (*best)->size())) best = output;
  }
  require(best.has_value(), "the model gives no image of two channels, which would be the flow");
  return times(*best, scale_);
}

Expr resized(const Expr& image, const Size& size) {
  if (size == Size{image.dim(2), image.dim(3)}) return image;
  return image.apply(Resize{linear_taps(image.dim(2), size.height), linear_taps(image.dim(3), size.width)});
}

}  // namespace tercel::flow
