#include <limits>
#include <unordered_map>
#include <utility>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "formats/allowance.hpp"
#include "formats/onnx/decode.hpp"
#include "formats/onnx/functions.hpp"
#include "formats/onnx/onnx.hpp"
#include "formats/onnx/tensor_reader.hpp"
#include "formats/order_nodes.hpp"

namespace tercel {
namespace onnx {
namespace {

using Attributes = decltype(Model::Node::attributes);
using Opsets = std::map<std::string_view, int>;

Opsets read_opsets(const google::protobuf::RepeatedPtrField<OperatorSetIdProto>& imports, Opsets opsets = {}) {
  for (const OperatorSetIdProto& import : imports) {
    require(import.version() >= 0 && import.version() <= std::numeric_limits<int>::max(), "there is no opset {}",
            import.version());
    opsets[plain_domain(import.domain())] = static_cast<int>(import.version());
  }
  return opsets;
}

/// What names, versions and attribute references mean in the main graph, or in one call of a function.
struct Scope {
  Opsets opsets;
  std::string prefix;                                           ///< Keeps a call's own names apart.
  std::unordered_map<std::string_view, std::string> arguments;  ///< The caller's names for inputs and outputs.
  Attributes attributes;

  [[nodiscard]] std::string resolve(const std::string& name) const {
    if (name.empty() || prefix.empty()) return name;
    const auto argument = arguments.find(name);
    return argument == arguments.end() ? prefix + name : argument->second;
  }
};

TensorInfo read_info(const ValueInfoProto& proto, const Scope& scope) {
  const TypeProto& type = proto.type();
  require(!type.has_sequence_type(), "sequences are not supported");
  require(!type.has_optional_type(), "optionals are not supported");
  require(!type.has_map_type(), "maps are not supported");
  require(!type.has_sparse_tensor_type(), "sparse inputs and outputs are not supported");

  // A subgraph may leave types to inference.
  const TypeProto::Tensor& tensor = type.tensor_type();
  TensorInfo info{.name = scope.resolve(proto.name()), .ranked = tensor.has_shape()};
  if (tensor.elem_type() != 0) info.type = element_type(tensor.elem_type());
  require(std::cmp_less_equal(tensor.shape().dim_size(), limits::kRank), "it has {} dimensions; the limit is {}",
          tensor.shape().dim_size(), limits::kRank);
  for (const auto& dimension : tensor.shape().dim()) {
    // Paddle writes an open dimension as -1.
    const bool fixed = dimension.has_dim_value() && dimension.dim_value() >= 0;
    info.shape.push_back(fixed ? dimension.dim_value() : kOpenDimension);
  }
  return info;
}

/// Roughly the memory that a node holds alone: it shares its tensors and subgraphs.
size_t footprint(const Model::Node& node) {
  size_t bytes = 0;
  const auto count = [&]<typename Part>(const Part& part) {
    bytes += sizeof(Part);
    if constexpr (requires { part.begin(); }) bytes += part.size() * sizeof(part.front());
    if constexpr (std::is_same_v<Part, std::vector<std::string>>) {
      for (const std::string& text : part) bytes += text.size();
    }
  };
  count(node.name);
  count(node.type);
  count(node.inputs);
  count(node.outputs);
  for (const auto& [name, attribute] : node.attributes) {
    count(name);
    std::visit(count, attribute);
  }
  return bytes;
}

class GraphReader {
 public:
  GraphReader(ModelProto& model, const std::filesystem::path& path) : functions_(model), tensors_(path) {
    functions_.check_size(model.graph().node());
  }

  Model::Body read(GraphProto& graph, const Scope& scope, int depth) {
    Model::Body body;
    const auto add_constant = [&](const std::string& name, auto& proto) {
      const Tensor tensor = within("constant " + name, [&] { return tensors_.read(proto); });
      require(body.constants.emplace(scope.resolve(name), tensor).second, "the name '{}' is defined twice", name);
    };
    for (auto& dense : *graph.mutable_initializer()) add_constant(dense.name(), dense);
    for (auto& sparse : *graph.mutable_sparse_initializer()) add_constant(sparse.values().name(), sparse);
    for (const ValueInfoProto& input : graph.input()) {
      if (body.constants.contains(scope.resolve(input.name()))) continue;
      body.inputs.push_back(within("input " + input.name(), [&] { return read_info(input, scope); }));
    }
    for (const ValueInfoProto& output : graph.output()) {
      body.outputs.push_back(within("output " + output.name(), [&] { return read_info(output, scope); }));
    }
    body.nodes.reserve(graph.node_size());
    add_nodes(*graph.mutable_node(), scope, depth, body.nodes);
    return body;
  }

 private:
  void add_nodes(Nodes& protos, const Scope& scope, int depth, std::vector<Model::Node>& nodes) {
    require(depth <= limits::kNesting, "subgraphs and functions are nested past the limit of {} levels",
            limits::kNesting);
    // A function's default attribute can be a graph, which check_size does not follow.
    node_count_ += protos.size();
    require(node_count_ <= limits::kNodes, "the model is past the limit of {} nodes", limits::kNodes);
    for (NodeProto& proto : protos) {
      Model::Node node = read_node(proto, scope, depth);
      if (!scope.prefix.empty()) inlined_.spend(footprint(node));
      if (FunctionProto* function = functions_.called_by(proto)) {
        inline_call(std::move(node), *function, scope, depth + 1, nodes);
        continue;
      }
      const auto opset = scope.opsets.find(plain_domain(proto.domain()));
      if (opset == scope.opsets.end()) {
        fail("{}: the model names no opset for its domain; the file may be cut short", describe(node));
      }
      node.opset = opset->second;
      nodes.push_back(std::move(node));
    }
  }

  Model::Node read_node(NodeProto& proto, const Scope& scope, int depth) {
    const std::string_view domain = plain_domain(proto.domain());
    Model::Node node{.name = proto.name().empty() ? "" : scope.prefix + proto.name(),
                     .type = domain.empty() ? proto.op_type() : fmt::format("{}.{}", domain, proto.op_type())};
    require(!proto.op_type().empty(), "the node '{}' has no operator", proto.name());
    for (const std::string& name : proto.input()) node.inputs.push_back(scope.resolve(name));
    for (const std::string& name : proto.output()) node.outputs.push_back(scope.resolve(name));
    if (proto.attribute().empty()) return node;

    within(describe(node), [&] {
      for (AttributeProto& attribute : *proto.mutable_attribute()) {
        const std::string name =
            node.type == "Constant" && attribute.name() == "sparse_value" ? "value" : attribute.name();
        require(!node.attributes.contains(name), "the attribute {} is given twice", name);
        if (attribute.ref_attr_name().empty()) {
          node.attributes.emplace(name, read_attribute(attribute, scope, depth));
        } else if (const auto given = scope.attributes.find(attribute.ref_attr_name());
                   given != scope.attributes.end()) {
          node.attributes.emplace(name, given->second);
        }
      }
    });
    return node;
  }

  Model::Attribute read_attribute(AttributeProto& proto, const Scope& scope, int depth) {
    switch (proto.type()) {
      case AttributeProto::INT: return proto.i();
      case AttributeProto::FLOAT: return proto.f();
      case AttributeProto::STRING: return proto.s();
      case AttributeProto::INTS: return std::vector<int64_t>(proto.ints().begin(), proto.ints().end());
      case AttributeProto::FLOATS: return std::vector<float>(proto.floats().begin(), proto.floats().end());
      case AttributeProto::STRINGS: return std::vector<std::string>(proto.strings().begin(), proto.strings().end());
      case AttributeProto::TENSOR: return tensors_.read(*proto.mutable_t());
      case AttributeProto::SPARSE_TENSOR: return tensors_.read(*proto.mutable_sparse_tensor());
      case AttributeProto::GRAPH:
        return std::make_shared<const Model::Body>(read(*proto.mutable_g(), scope, depth + 1));
      default:
        fail("the attribute {} has the type {}, which is not supported", proto.name(),
             AttributeProto::AttributeType_Name(proto.type()));
    }
  }

  void inline_call(Model::Node call, FunctionProto& function, const Scope& caller, int depth,
                   std::vector<Model::Node>& nodes) {
    if (std::ssize(call.inputs) > function.input_size() || std::ssize(call.outputs) > function.output_size()) {
      fail("{}: the function has only {} inputs and {} outputs", describe(call), function.input_size(),
           function.output_size());
    }
    Scope scope{.opsets = read_opsets(function.opset_import(), caller.opsets),
                .prefix = fmt::format("{}#{}/", function.name(), call_count_++),
                .attributes = std::move(call.attributes)};
    call.inputs.resize(function.input_size());
    for (int index = 0; index < function.input_size(); ++index) {
      scope.arguments.emplace(function.input(index), call.inputs[index]);
    }
    for (int index = 0; index < std::ssize(call.outputs); ++index) {
      const std::string& wanted = call.outputs[index];
      if (wanted.empty()) continue;
      const auto [argument, is_new] = scope.arguments.emplace(function.output(index), wanted);
      // The function returns one of its inputs, or one value twice.
      if (!is_new) {
        nodes.push_back(
            {.type = "Identity", .opset = scope.opsets[""], .inputs = {argument->second}, .outputs = {wanted}});
      }
    }
    for (AttributeProto& fallback : *function.mutable_attribute_proto()) {
      if (scope.attributes.contains(fallback.name())) continue;
      scope.attributes.emplace(fallback.name(), read_attribute(fallback, scope, depth));
    }
    add_nodes(*function.mutable_node(), scope, depth, nodes);
  }

  Functions functions_;
  TensorReader tensors_;
  Allowance inlined_{"the model's functions, inlined,", limits::kModelStructureBytes};
  size_t node_count_ = 0;
  size_t call_count_ = 0;
};

}  // namespace
}  // namespace onnx

Model read_onnx(std::span<const std::byte> bytes, const std::filesystem::path& path) {
  google::protobuf::Arena arena;
  onnx::ModelProto& proto = onnx::decode(bytes, arena);
  const onnx::Scope scope{.opsets = onnx::read_opsets(proto.opset_import())};
  Model model{.body = onnx::GraphReader(proto, path).read(*proto.mutable_graph(), scope, 0)};
  order_nodes(model.body);
  for (const auto& entry : proto.metadata_props()) model.metadata[entry.key()] = entry.value();
  return model;
}

}  // namespace tercel
