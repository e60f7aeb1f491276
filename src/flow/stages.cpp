#include "flow/stages.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "base/fail.hpp"
#include "base/numbers.hpp"
#include "ops/image_to_tensor.hpp"
#include "ops/resize.hpp"
#include "ops/support.hpp"
#include "standard/as_model.hpp"
#include "standard/scope.hpp"

namespace tercel::flow {
namespace {

/// (first, second) -> the flow at the frame's size.
Graph whole_graph(const Model& model, const Recipe& recipe, const Size& frame) {
  const Size size = recipe.input_size(frame);
  const TensorType image{DataType::Float32, {1, recipe.conversion().channels(), size.height, size.width}};
  Graph graph;
  const Expr first(graph, graph.input(image));
  const std::vector<Expr> inputs = recipe.inputs(first, {graph, graph.input(image)});
  standard::Scope scope(graph, model.body);
  for (size_t i = 0; i < inputs.size(); ++i) scope.bind(model.body.inputs[i].name, inputs[i]);
  for (const Model::Node& node : model.body.nodes) {
    try {
      scope.expand(node);
    } catch (const standard::NeedsValue&) {
      fail("{}: a flow model's shapes and loops must not depend on its data; export it unrolled", describe(node));
    }
  }
  std::vector<Expr> outputs;
  for (const TensorInfo& output : model.body.outputs) outputs.emplace_back(graph, scope.find(output.name));

  graph.set_name("flow");
  const Size covered = recipe.stretches() ? frame : size;
  const auto ratio = [](int64_t to, int64_t from) { return static_cast<float>(to) / static_cast<float>(from); };
  const Tensor scales =
      make_tensor({2, 1, 1}, std::vector{ratio(covered.width, size.width), ratio(covered.height, size.height)});
  const Expr flow = resized(recipe.flow(outputs) * first.constant(scales), covered);
  graph.set_outputs({flow.slice(2, 0, frame.height).slice(3, 0, frame.width).move_axis(1, 3)});
  return graph;
}

/// For each value that the same nodes make of the first frame and of the second, both of those.
class Twins {
 public:
  explicit Twins(const Graph& graph) {
    for (const size_t frame : {0, 1}) note(graph.inputs()[frame], "frame", frame);
    for (const Node* node : graph.nodes()) {
      std::string formula = node->op->attributes().append(node->op->name());
      std::array<bool, 3> reads{};  // The first frame, the second, or both.
      for (const Value* input : node->inputs) {
        if (input->constant) {
          const Tensor& constant = *input->constant;
          formula +=
              fmt::format(" {} {:x}", to_string(*input), fingerprint(std::span(constant.data(), constant.byte_size())));
        } else if (const auto found = origins_.find(input); found != origins_.end()) {
          formula += fmt::format(" %{}", found->second.kind);
          reads[found->second.frame] = true;
        } else {
          reads[2] = true;
        }
      }
      for (size_t i = 0; i < node->outputs.size() && reads[0] != reads[1] && !reads[2]; ++i) {
        note(node->outputs[i], fmt::format("{} #{}", formula, i), reads[1] ? 1 : 0);
      }
    }
  }

  /// Which kind of twins a value is one of, and the frame that it is made of.
  struct Origin {
    size_t kind = 0;
    size_t frame = 0;
  };

  [[nodiscard]] std::optional<Origin> of(const Value* value) const {
    const auto found = origins_.find(value);
    if (found == origins_.end() || std::ranges::contains(kinds_[found->second.kind], nullptr)) return {};
    return found->second;
  }
  [[nodiscard]] const Value* first_of(size_t kind) const { return kinds_[kind][0]; }

 private:
  void note(const Value* value, const std::string& formula, size_t frame) {
    const size_t kind = numbers_.try_emplace(formula, kinds_.size()).first->second;
    kinds_.resize(numbers_.size());
    kinds_[kind][frame] = value;
    origins_[value] = {kind, frame};
  }

  std::map<std::string, size_t> numbers_;
  std::vector<std::array<const Value*, 2>> kinds_;
  std::map<const Value*, Origin> origins_;
};

Expr converted_frame(Graph& graph, const Recipe& recipe, const Size& frame) {
  const Size size = recipe.input_size(frame);
  const Size canvas = recipe.stretches() ? size : frame;
  ImageConversion conversion = recipe.conversion();
  conversion.canvas = {static_cast<int>(canvas.width), static_cast<int>(canvas.height)};
  graph.set_name("frame");
  const Expr image(graph, graph.add(ImageToTensor{conversion}, {}));
  const auto padding = [](int64_t from, int64_t to) {
    Taps taps = Taps::repeating(to);
    for (int32_t& source : taps.sources) source = std::min<int32_t>(source, from - 1);
    return taps;
  };
  return canvas == size ? image
                        : image.apply(Resize{padding(canvas.height, size.height), padding(canvas.width, size.width)});
}

/// Images pass between the stages as the kernels keep them, channels last.
bool is_image(const Value* value, const Graph& whole) {
  const Shape& frame = whole.inputs()[0]->shape;
  return value->rank() == 4 && value->shape[2] * frame[3] == value->shape[3] * frame[2];
}

}  // namespace

Stages cut_into_stages(const Model& model, const Recipe& recipe, const Size& frame) {
  const Graph whole = whole_graph(model, recipe, frame);
  const Twins twins(whole);
  Copier features;
  features.copies[whole.inputs()[0]] = converted_frame(features.graph, recipe, frame);
  std::vector<const Node*> joint;
  std::map<size_t, Values> crossing;  // By their kind.
  for (const Node* node : whole.nodes()) {
    if (const auto origin = twins.of(node->output())) {
      if (origin->frame == 0) features.add(*node);
      continue;
    }
    joint.push_back(node);
    for (const Value* input : node->inputs) {
      if (const auto origin = twins.of(input)) crossing[origin->kind].push_back(input);
    }
  }

  Values outputs;
  for (const auto& [kind, values] : crossing) {
    const Expr feature(features.graph, features[twins.first_of(kind)]);
    outputs.push_back(is_image(feature, whole) ? feature.move_axis(1, 3) : feature);
  }
  features.graph.set_outputs(outputs);
  Copier matching;
  for (const size_t which : {0, 1}) {
    for (size_t index = 0; const auto& [kind, values] : crossing) {
      const Expr input(matching.graph, matching.graph.input(*outputs[index++]));
      for (const Value* value : values) {
        if (twins.of(value)->frame == which && !matching.copies.contains(value))
          matching.copies[value] = is_image(value, whole) ? input.move_axis(3, 1) : input;
      }
    }
  }
  for (const Node* node : joint) matching.add(*node);
  matching.graph.set_outputs({matching[whole.outputs().front()]});
  return {as_model(features.graph).body, as_model(matching.graph).body};
}

}  // namespace tercel::flow
