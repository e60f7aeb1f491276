#include "train/network.hpp"

#include <algorithm>
#include <set>

#include "base/fail.hpp"
#include "base/numbers.hpp"
#include "ops/elementwise.hpp"
#include "ops/training.hpp"
#include "ops/views.hpp"
#include "standard/scope.hpp"
#include "tasks/ancestry.hpp"
#include "train/differentiate.hpp"

namespace tercel::train {
namespace {

bool multiplies(const Model::Node& node) {
  return node.type == "Conv" || node.type == "ConvTranspose" || node.type == "Gemm" || node.type == "MatMul";
}

bool is_set(const Model::Node& node, std::string_view flag) {
  const auto found = node.attributes.find(flag);
  return found != node.attributes.end() && std::get<int64_t>(found->second) != 0;
}

/// What a constant is to the node that reads it as operand `index`.
std::optional<Parameter::Kind> role_of(const Model::Node& node, size_t index, const tasks::Ancestry& ancestry) {
  using enum Parameter::Kind;
  if (node.type == "Add") {
    const Model::Node* other = ancestry.source(node.inputs.at(1 - index));
    return other != nullptr && multiplies(*other) ? std::optional(Offset) : std::nullopt;
  }
  if (index == 0) return std::nullopt;
  if (multiplies(node)) return index == 1 ? Weights : Offset;
  if (node.type.ends_with("Normalization") || node.type == "PRelu") return index <= 2 ? Offset : Statistic;
  return std::nullopt;
}

Axes order_for(const Model::Node& node, size_t index, size_t rank) {
  if (index == 1 && rank == 4 && node.type.starts_with("Conv")) return {2, 3, 1, 0};
  return index == 1 && rank == 2 && node.type == "Gemm" && is_set(node, "transB") ? Axes{1, 0} : all_axes(rank);
}

/// The nodes after which no layer multiplies.
std::set<const Model::Node*> last_nodes(const Model::Body& body) {
  std::set<std::string> before_products;
  std::set<const Model::Node*> last;
  std::for_each(body.nodes.rbegin(), body.nodes.rend(), [&](const Model::Node& node) {
    const bool early =
        std::ranges::any_of(node.outputs, [&](const auto& name) { return before_products.contains(name); });
    if (!early) last.insert(&node);
    if (early || multiplies(node)) before_products.insert(node.inputs.begin(), node.inputs.end());
  });
  return last;
}

Tensor transposed(const Tensor& tensor, const Transpose& order) {
  return gather_elements(tensor, order.view(Strided::row_major(tensor.shape())));
}

/// Exporters write a batch of one into the shapes of their Reshapes.
std::optional<Expr> reshape_batch(const Expr& x, const Expr& target, int64_t batch) {
  if (!target->constant || x.rank() == 0 || x.dim(0) != batch) return std::nullopt;
  std::vector<int64_t> shape = values_of<int64_t>(*target->constant);
  if (shape.empty() || shape[0] != 1) return std::nullopt;
  shape[0] = batch;
  return x.constant(make_tensor(target.shape(), shape));
}

}  // namespace

std::vector<Parameter> find_parameters(const Model& model, bool freeze) {
  const tasks::Ancestry ancestry(model.body);
  const std::set<const Model::Node*> last = last_nodes(model.body);
  std::vector<Parameter> parameters;
  std::set<std::string> seen;
  for (const Model::Node& node : model.body.nodes) {
    for (size_t index = 0; index < node.inputs.size() && (!freeze || last.contains(&node)); ++index) {
      const auto constant = model.body.constants.find(node.inputs[index]);
      if (constant == model.body.constants.end() || !is_float(constant->second.type())) continue;
      const auto kind = role_of(node, index, ancestry);
      if (!kind || !seen.insert(constant->first).second) continue;
      require(constant->second.type() == DataType::Float32, "{}: only float32 weights can be trained, and these are {}",
              describe(node), name_of(constant->second.type()));
      parameters.push_back({constant->first, *kind, order_for(node, index, constant->second.shape().size())});
    }
  }
  require(!parameters.empty(), "the model has no weights that can be trained; a quantised one has none");
  return parameters;
}

std::vector<Tensor> values_in(const Model& model, std::span<const Parameter> parameters) {
  std::vector<Tensor> values;
  for (const auto& [name, kind, order] : parameters)
    values.push_back(transposed(model.body.constants.at(name), {order}));
  return values;
}

Model with_values(Model model, std::span<const Parameter> parameters, std::span<const Tensor> values) {
  for (size_t i = 0; i < parameters.size(); ++i) {
    model.body.constants[parameters[i].name] = transposed(values[i], Transpose{parameters[i].order}.inverse());
  }
  return model;
}

Network::Network(const Model& model, std::span<const Parameter> parameters, std::vector<Expr> values,
                 std::optional<Expr> dropout_key)
    : model_(model), parameters_(parameters), values_(std::move(values)), dropout_key_(dropout_key) {}

std::optional<size_t> Network::index_of(const std::string& name) const {
  const auto found = std::ranges::find(parameters_, name, &Parameter::name);
  return found != parameters_.end() ? std::optional<size_t>(found - parameters_.begin()) : std::nullopt;
}

Expr Network::find(const std::string& name) const {
  require(results_.contains(name), "the model has no tensor {}", name);
  return results_.at(name);
}

std::vector<Expr> Network::operator()(const std::vector<Expr>& inputs) {
  const Model::Body& body = model_.body;
  require(inputs.size() == body.inputs.size(), "the model has {} inputs, and this task gives it {}", body.inputs.size(),
          inputs.size());
  Graph& graph = inputs.front().graph();
  const int64_t batch = inputs.front().dim(0);
  standard::Scope scope(graph, body);
  const auto value = [&](const std::string& name) { return Expr(graph, scope.find(name)); };
  for (size_t i = 0; i < inputs.size(); ++i) scope.bind(body.inputs[i].name, inputs[i]);
  for (size_t i = 0; i < parameters_.size(); ++i) {
    graph.set_name(parameters_[i].name);
    scope.bind(parameters_[i].name, values_[i].transpose(Transpose{parameters_[i].order}.inverse().permutation));
  }

  uint32_t layer = 0;
  for (Model::Node node : body.nodes) {
    if (node.type == "Reshape" && body.inputs.front().shape.at(0) == 1) {
      if (const auto target = reshape_batch(value(node.inputs.at(0)), value(node.inputs.at(1)), batch))
        scope.bind(node.inputs[1] += "/batch", *target);
    }
    const bool normalises = dropout_key_ && node.type == "BatchNormalization" && index_of(node.inputs.at(3));
    if (normalises) {
      node.attributes["training_mode"] = int64_t{1};
      node.outputs = {node.outputs.at(0), node.inputs[3] + "/next", node.inputs.at(4) + "/next"};
    }
    try {
      scope.expand(node);
    } catch (const standard::NeedsValue&) {
      fail("{}: a model whose shapes or control flow depend on its data cannot be trained", describe(node));
    }
    for (size_t i = 1; normalises && i <= 2; ++i)
      values_[index_of(node.inputs[2 + i]).value()] = value(node.outputs[i]);
    if (dropout_key_ && node.type == "Dropout") {
      const standard::Call call(
          node, graph,
          {nullptr, node.inputs.size() > 1 && !node.inputs[1].empty() ? scope.find(node.inputs[1]) : nullptr});
      const Dropout op{{call.has(1) ? static_cast<float>(call.real_in(1)) : call.real("ratio", 0.5F), layer++}};
      // Images lie channels last on every device.
      const Expr x = value(node.outputs.at(0));
      const size_t channels = std::min<size_t>(1, x.rank() - 1);
      scope.bind(node.outputs[0],
                 x.move_axis(channels, x.rank() - 1).apply(op, *dropout_key_).move_axis(x.rank() - 1, channels));
    }
    if (dropout_key_ && node.type == "Identity" && node.name.contains("detach"))
      scope.bind(node.outputs.at(0), value(node.outputs[0]).apply(Detach{}));
    for (const std::string& name : node.outputs) {
      if (!name.empty()) results_.insert_or_assign(name, value(name));
    }
  }

  std::vector<Expr> outputs;
  for (const TensorInfo& output : body.outputs) {
    outputs.push_back(value(output.name));
    require(outputs.back().rank() > 0 && outputs.back().dim(0) == batch,
            "the output {} is {} for a batch of {}; export the model with an open batch size", output.name,
            tercel::to_string(outputs.back().shape()), batch);
  }
  return outputs;
}

Expr logits_of(const Expr& output) {
  const Value* source = output;
  while (source->made_by<Reshape>() != nullptr || source->made_by<Cast>() != nullptr) source = source->operand();
  const Expr logits(output.graph(), source->made_by<Softmax>() != nullptr ? source->operand() : source);
  return logits.reshape({output.dim(0), output->size() / output.dim(0)});
}

}  // namespace tercel::train
