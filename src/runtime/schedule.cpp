#include "runtime/schedule.hpp"

#include <algorithm>
#include <array>

#include "ops/conv.hpp"
#include "ops/detect_boxes.hpp"
#include "ops/image_to_tensor.hpp"
#include "ops/movement.hpp"
#include "ops/views.hpp"

namespace tercel {
namespace {

Axes channels_last_order() { return {0, 2, 3, 1}; }

/// Makes all four strides exact, if the view is an image with a pixel pitch.
bool make_channels_last(View& view) {
  if (view.shape.size() != 4) return false;
  const Shape& shape = view.shape;
  const size_t moving = shape[3] > 1 ? 3 : shape[2] > 1 ? 2 : 0;
  const int64_t pitch = shape[moving] > 1 ? view.strides[moving] : std::max(view.strides[3], shape[1]);
  Strided exact = Strided::in_order(shape, channels_last_order(), pitch);
  exact.offset = view.offset;
  if (pitch < shape[1] || !view.addresses_like(exact)) return false;
  view.strides = exact.strides;
  return true;
}

/// How a node that only re-addresses its input sees it. Nothing for other nodes, and where the elements must move.
std::optional<Strided> view_through(const Node& node, const Strided& input) {
  if (const auto* op = node.as<Reshape>()) return op->view(input);
  if (const auto* op = node.as<Transpose>()) return op->view(input);
  if (const auto* op = node.as<Slice>()) return op->view(input);
  if (const auto* op = node.as<Broadcast>()) return op->view(input);
  return std::nullopt;
}

/// Where the input of a Reshape or a Transpose must lie for its output to lie at `output`.
std::optional<Strided> view_back(const Node& node, const Strided& output) {
  if (node.as<Reshape>() != nullptr) return Reshape{node.inputs[0]->shape}.view(output);
  if (const auto* op = node.as<Transpose>()) return op->inverse().view(output);
  return std::nullopt;
}

View relaid(const View& view, Strided layout) { return {std::move(layout), view.buffer, view.type}; }

/// The part of a Concat's output that each input fills.
std::vector<View> parts_of(const Node& concat, const View& whole) {
  const size_t axis = concat.as<Concat>()->axis;
  std::vector<View> parts;
  int64_t start = 0;
  for (const Value* input : concat.inputs) {
    parts.push_back(relaid(whole, Slice::along(whole.shape, axis, start, input->shape[axis]).view(whole)));
    start += input->shape[axis];
  }
  return parts;
}

/// Three walks: forwards to guess how each tensor is nested, backwards to offer each a home inside the Concat or the
/// output that it feeds, and forwards again to list the steps.
class Scheduler {
 public:
  Scheduler(const Graph& graph, const LayoutRules& rules) : graph_(graph), rules_(rules), facts_(graph.value_count()) {}

  Schedule run() && {
    schedule_.inputs = types_of(graph_.inputs());
    schedule_.outputs = types_of(graph_.outputs());
    for (size_t i = 0; i < graph_.inputs().size(); ++i) {
      of(graph_.inputs()[i]).copies = {{outside_buffer(*graph_.inputs()[i], Buffer::Kind::Input, i)}};
    }
    std::vector<View> outputs;
    for (const Value* output : graph_.outputs()) {
      offer(output, outputs.emplace_back(outside_buffer(*output, Buffer::Kind::Output, outputs.size())));
    }

    const auto& nodes = graph_.nodes();
    for (const Node* node : nodes) guess_nesting(*node);
    std::for_each(nodes.rbegin(), nodes.rend(), [&](const Node* node) { offer_homes(*node); });
    for (const Node* node : nodes) emit(*node);
    for (size_t i = 0; i < outputs.size(); ++i) deliver(graph_.outputs()[i], outputs[i], "output");
    return std::move(schedule_);
  }

 private:
  /// A value in memory, with the steps that put it there.
  struct Stored {
    View view;
    std::vector<size_t> writers;
  };

  struct Facts {
    std::optional<Strided> guess;
    bool wanted_channels_last = false;
    std::optional<View> home;
    std::vector<Stored> copies;  // The first is the original.
  };

  Facts& of(const Value* value) { return facts_[value->id]; }
  Strided guess_of(const Value* value) { return of(value).guess.value_or(Strided::row_major(value->shape)); }

  static Layout input_layout(const OperandLayouts& layouts, size_t index) {
    return layouts.inputs.empty() ? Layout::Any : layouts.inputs[std::min(index, layouts.inputs.size() - 1)];
  }

  // Buffers.

  View outside_buffer(const Value& value, Buffer::Kind kind, size_t index = 0) {
    schedule_.buffers.push_back({.kind = kind,
                                 .bytes = value.size() * size_of(value.type),
                                 .index = index,
                                 .constant = value.constant.value_or(Tensor())});
    return {Strided::row_major(value.shape), schedule_.buffers.size() - 1, value.type};
  }

  [[nodiscard]] Strided dense(const Shape& shape, const Axes& order, DataType type) const {
    const int64_t innermost = shape.empty() ? 1 : shape[order.back()];
    return Strided::in_order(shape, order, order == channels_last_order() ? rules_.pitch(innermost, type) : innermost);
  }

  View allocate(const Shape& shape, const Axes& order, DataType type) {
    const Strided layout = dense(shape, order, type);
    const int64_t elements = shape.empty() ? 1 : layout.strides[order.front()] * shape[order.front()];
    schedule_.buffers.push_back({.bytes = elements * size_of(type)});
    return {layout, schedule_.buffers.size() - 1, type};
  }

  /// Whether a kernel can take the view; if so, its strides are made exact.
  bool fit(View& view, Layout layout) const {
    if (layout == Layout::ChannelsLast) return make_channels_last(view) && rules_.is_aligned(view);
    if (layout == Layout::Any) return true;
    if (!view.is_row_major()) return false;
    view.strides = Strided::row_major(view.shape).strides;
    return true;
  }

  // The first walk.

  Axes nesting_of(const Node& node, const Value& output, Layout layout) {
    if (layout == Layout::ChannelsLast) return channels_last_order();
    const Value* model = nullptr;
    for (const Value* input : node.inputs) {
      if (layout != Layout::Any || input->constant || input->rank() != output.rank()) continue;
      if (model == nullptr || (model->shape != output.shape && input->shape == output.shape)) model = input;
    }
    return model != nullptr ? guess_of(model).order() : all_axes(output.rank());
  }

  void guess_nesting(const Node& node) {
    const Layout layout = node.as<Reshape>() != nullptr ? Layout::RowMajor
                          : is_data_movement(node)      ? Layout::Any
                                                        : rules_.layouts(node).outputs;
    for (const Value* output : node.outputs) {
      if (is_data_movement(node)) of(output).guess = view_through(node, guess_of(node.inputs[0]));
      if (!of(output).guess) of(output).guess = dense(output->shape, nesting_of(node, *output, layout), output->type);
    }
  }

  // The second walk.

  void offer(const Value* value, const View& home) {
    if (!of(value).home) of(value).home = home;
  }

  /// Where data movement assembles `value`: its home, if that suits its readers, or a new buffer.
  View assembly_place(const Value* value, DataType type) {
    Facts& facts = of(value);
    const Layout wanted = facts.wanted_channels_last ? Layout::ChannelsLast : Layout::Any;
    if (facts.home && facts.home->type == type && fit(*facts.home, wanted)) return *facts.home;
    return allocate(value->shape, facts.wanted_channels_last ? channels_last_order() : guess_of(value).order(), type);
  }

  void offer_homes(const Node& node) {
    const Value* output = node.output();
    const OperandLayouts layouts = is_data_movement(node) ? OperandLayouts{} : rules_.layouts(node);
    const bool passes_wish_on =
        of(output).wanted_channels_last && node.as<Reshape>() == nullptr && node.as<Transpose>() == nullptr;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Layout layout = input_layout(layouts, i);
      if (layout == Layout::ChannelsLast || (layout == Layout::Any && passes_wish_on && node.inputs[i]->rank() == 4)) {
        of(node.inputs[i]).wanted_channels_last = true;
      }
    }

    std::optional<View>& home = of(output).home;
    if (node.as<Concat>() != nullptr) {
      home = assembly_place(output, rules_.storage(*output));
      const std::vector<View> parts = parts_of(node, *home);
      for (size_t i = 0; i < parts.size() && rules_.joins_in_place(); ++i) offer(node.inputs[i], parts[i]);
    } else if (home) {
      if (const auto source = view_back(node, *home)) offer(node.inputs[0], relaid(*home, *source));
    }
  }

  // The third walk.

  const Stored& original(const Value* value) {
    if (of(value).copies.empty()) of(value).copies = {{outside_buffer(*value, Buffer::Kind::Constant)}};
    return of(value).copies.front();
  }

  size_t add_step(Step step) {
    std::ranges::sort(step.predecessors);
    step.predecessors.erase(std::ranges::unique(step.predecessors).begin(), step.predecessors.end());
    schedule_.steps.push_back(std::move(step));
    return schedule_.steps.size() - 1;
  }

  /// Makes sure that `value` lies at `place`, and returns the steps that put it there.
  std::vector<size_t> deliver(const Value* value, const View& place, const std::string& name) {
    if (value->size() == 0) return {};
    const Stored& source = original(value);
    if (source.view.buffer == place.buffer && source.view.addresses_like(place)) return source.writers;
    return {add_step({.name = name, .reads = {source.view}, .writes = {place}, .predecessors = source.writers})};
  }

  Stored operand(const Node& node, size_t index, Layout layout) {
    const Value* value = node.inputs[index];
    if (layout == Layout::Weight) return {outside_buffer(*value, Buffer::Kind::Weight)};
    const DataType type = rules_.operand_type(node, index).value_or(original(value).view.type);
    for (Stored stored : of(value).copies) {
      if (stored.view.type == type && fit(stored.view, layout)) return stored;
    }
    const Axes order = layout == Layout::ChannelsLast ? channels_last_order()
                       : layout == Layout::RowMajor   ? all_axes(value->rank())
                                                      : original(value).view.order();
    const View copy = allocate(value->shape, order, type);
    return of(value).copies.emplace_back(Stored{copy, deliver(value, copy, node.name)});
  }

  View result_place(const Node& node, const Value* output, Layout layout) {
    const DataType type = rules_.storage(*output);
    const Axes order = nesting_of(node, *output, layout);
    if (std::optional<View> home = of(output).home; home && home->type == type && fit(*home, layout)) {
      // A kernel that takes any strides is still slow where it has to transpose.
      if (layout != Layout::Any || order.empty() || home->order().back() == guess_of(output).order().back())
        return *home;
    }
    return allocate(output->shape, order, type);
  }

  void emit_kernel(const Node& node) {
    const OperandLayouts layouts = rules_.layouts(node);
    Step step{.name = node.name, .stage = stage_of(node), .op = node.op, .flops = node.flops()};
    if (node.as<FusedConv>() != nullptr && node.as<FusedConv>()->is_integer()) step.int8_flops = step.flops;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Stored read = operand(node, i, input_layout(layouts, i));
      step.reads.push_back(read.view);
      step.predecessors.insert(step.predecessors.end(), read.writers.begin(), read.writers.end());
    }
    for (const Value* output : node.outputs) {
      of(output).copies = {
          {step.writes.emplace_back(result_place(node, output, layouts.outputs)), {schedule_.steps.size()}}};
    }
    add_step(std::move(step));
  }

  Stored emit_concat(const Node& node) {
    Stored whole{*of(node.output()).home};
    const std::vector<View> parts = parts_of(node, whole.view);
    for (size_t i = 0; i < parts.size(); ++i) {
      for (const size_t writer : deliver(node.inputs[i], parts[i], node.name)) whole.writers.push_back(writer);
    }
    return whole;
  }

  Stored emit_view(const Node& node) {
    const Value* input = node.inputs[0];
    const Stored source = original(input);
    if (const auto view = view_through(node, source.view)) return {relaid(source.view, *view), source.writers};

    // A Reshape that moves elements puts them straight where they are wanted, if that place has the input's shape too.
    View place = assembly_place(node.output(), source.view.type);
    if (!view_back(node, place)) place = allocate(place.shape, all_axes(place.shape.size()), source.view.type);
    return {place, deliver(input, relaid(place, *view_back(node, place)), node.name)};
  }

  void emit(const Node& node) {
    if (!is_data_movement(node)) return emit_kernel(node);
    of(node.output()).copies = {node.as<Concat>() != nullptr ? emit_concat(node) : emit_view(node)};
  }

  const Graph& graph_;
  const LayoutRules& rules_;
  std::vector<Facts> facts_;
  Schedule schedule_;
};

}  // namespace

std::string_view name_of(Stage stage) {
  return std::array{"upload", "preprocess", "network", "postprocess", "download"}.at(static_cast<size_t>(stage));
}

Stage stage_of(const Node& node) {
  if (node.as<ImageToTensor>() != nullptr) return Stage::Preprocess;
  return node.as<DetectBoxes>() != nullptr ? Stage::Postprocess : Stage::Network;
}

bool is_data_movement(const Node& node) {
  return node.as<Reshape>() != nullptr || node.as<Transpose>() != nullptr || node.as<Slice>() != nullptr ||
         node.as<Broadcast>() != nullptr || node.as<Concat>() != nullptr;
}

Schedule make_schedule(const Graph& graph, const LayoutRules& rules) { return Scheduler(graph, rules).run(); }

}  // namespace tercel
