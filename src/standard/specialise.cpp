#include "standard/specialise.hpp"

#include <algorithm>
#include <set>

#include "standard/scope.hpp"

namespace tercel {
namespace {

using standard::NeedsValue;
using standard::Scope;

/// The names that the nodes from `first` on, and the body's outputs, read.
std::set<std::string> names_needed_from(const Model::Body& body, size_t first) {
  std::set<std::string> names;
  for (size_t i = first; i < body.nodes.size(); ++i) {
    for (std::string& name : names_read_by(body.nodes[i])) names.insert(std::move(name));
  }
  for (const TensorInfo& output : body.outputs) names.insert(output.name);
  return names;
}

class Specialiser {
 public:
  Specialiser(const Model::Body& body, const Position& start, const Types& live, std::span<const Tensor> values)
      : body_(body), start_(start), values_(values), scope_(segment_.graph, body) {
    for (const auto& [name, tensor] : start.constants) scope_.bind(name, segment_.graph.constant(tensor));
    for (size_t i = 0; i < live.size(); ++i) {
      segment_.graph.set_name(start.live[i]);
      const Value* input = segment_.graph.input(live[i]);
      scope_.bind(start.live[i],
                  input->size() == 0 ? segment_.graph.constant(Tensor(input->type, input->shape)) : input);
    }
  }

  Segment run() && {
    size_t next = start_.node;
    while (next < body_.nodes.size() && expand(body_.nodes[next])) ++next;
    segment_.graph.set_outputs(segment_.end == Segment::End::Outputs ? body_outputs() : hand_over(next));
    return std::move(segment_);
  }

 private:
  /// False if the segment has to end before this node.
  bool expand(const Model::Node& node) {
    while (true) {
      try {
        scope_.expand(node);
        return true;
      } catch (const NeedsValue& need) {
        if (standard::runs_on_host(node)) {
          segment_.end = Segment::End::HostNode;
          return false;
        }
        if (!build_in(node.inputs[need.input])) {
          segment_.end = Segment::End::NeedsValue;
          return false;
        }
      }
    }
  }

  /// Makes a live tensor a constant, if its elements are at hand.
  bool build_in(const std::string& name) {
    const auto index = static_cast<size_t>(std::ranges::find(start_.live, name) - start_.live.begin());
    if (index >= std::min(start_.live.size(), values_.size())) return false;
    scope_.bind(name, segment_.graph.constant(values_[index].clone()));
    segment_.deciding.push_back(index);
    return true;
  }

  Values body_outputs() {
    Values outputs;
    for (const TensorInfo& output : body_.outputs) {
      const Expr value(segment_.graph, scope_.find(output.name));
      segment_.graph.set_name(output.name);
      outputs.push_back(standard::is_narrow_float(output.type) && value.type() == DataType::Float32
                            ? value.cast(output.type)
                            : value);
    }
    return outputs;
  }

  Values hand_over(size_t next) {
    segment_.next.node = next;
    Values live;
    for (const std::string& name : names_needed_from(body_, next)) {
      if (!scope_.has(name) || body_.constants.contains(name)) continue;
      const Value* value = scope_.find(name);
      if (value->constant) {
        segment_.next.constants[name] = *value->constant;
      } else {
        segment_.next.live.push_back(name);
        live.push_back(value);
      }
    }
    return live;
  }

  const Model::Body& body_;
  const Position& start_;
  std::span<const Tensor> values_;
  Segment segment_;
  Scope scope_;
};

void find_unsupported(const Model::Body& body, std::map<std::string, int>& counts) {
  constexpr int kOldestOpset = 7;
  constexpr int kNewestOpset = 29;
  for (const Model::Node& node : body.nodes) {
    if (!standard::is_defined(node)) {
      ++counts[node.type];
    } else if (!node.primitive && !node.type.contains('.')) {
      require(node.opset >= kOldestOpset && node.opset <= kNewestOpset,
              "the model uses ONNX opset {}, and Tercel reads {} to {}; convert it with onnx.version_converter",
              node.opset, kOldestOpset, kNewestOpset);
    }
    for (const Model::Body* inner : subgraphs_of(node)) find_unsupported(*inner, counts);
  }
}

}  // namespace

Position Position::start_of(const Model::Body& body) {
  Position start;
  for (const TensorInfo& input : body.inputs) start.live.push_back(input.name);
  return start;
}

const Tensor* Position::find_constant(const Model::Body& body, std::string_view name) const {
  for (const Constants* table : {&constants, &body.constants}) {
    if (const auto found = table->find(name); found != table->end()) return &found->second;
  }
  return nullptr;
}

Segment specialise(const Model::Body& body, const Position& start, const Types& live, std::span<const Tensor> values) {
  return Specialiser(body, start, live, values).run();
}

std::vector<Tensor> evaluate_on_host(const Model::Node& node, std::span<const Tensor> inputs) {
  Graph graph;
  const Model::Body empty;
  Scope scope(graph, empty);
  for (size_t i = 0; i < inputs.size(); ++i) scope.bind(node.inputs[i], graph.constant(inputs[i]));
  scope.expand(node);
  std::vector<Tensor> outputs;
  for (const std::string& name : node.outputs) outputs.push_back(name.empty() ? Tensor() : *scope.find(name)->constant);
  return outputs;
}

void check_operators(const Model::Body& body) {
  std::map<std::string, int> counts;
  find_unsupported(body, counts);
  std::string names;
  for (const auto& [type, count] : counts) {
    names += fmt::format("{}{}{}", names.empty() ? "" : ", ", type, count > 1 ? fmt::format(" ({} nodes)", count) : "");
  }
  require(names.empty(),
          "unsupported operators: {}. Export the model without them, or register them as custom operators", names);
}

const Model::Body& subgraph_of(const Model::Node& node, std::string_view attribute) {
  const auto found = node.attributes.find(attribute);
  const auto* body =
      found == node.attributes.end() ? nullptr : std::get_if<std::shared_ptr<const Model::Body>>(&found->second);
  require(body != nullptr, "the subgraph {} is missing", attribute);
  return **body;
}

}  // namespace tercel
