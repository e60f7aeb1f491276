#include <algorithm>
#include <array>
#include <ostream>
#include <unordered_set>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/host_device.hpp"
#include "formats/onnx/onnx.hpp"
#include "formats/onnx/raise_opset.hpp"
#include "formats/onnx/schema.pb.h"

namespace tercel {
namespace onnx {
namespace {

namespace fs = std::filesystem;

/// The oldest version of the file format that may hold an opset, so that older runtimes accept the file.
int64_t ir_version_for(int opset) {
  // The first opsets of versions 5, 6, 7 and so on. Version 4 is the first whose constants need not be inputs.
  constexpr std::array kFirstOpsets{10, 11, 12, 15, 19, 21, 23, 24, 25};
  return 4 + std::ranges::count_if(kFirstOpsets, [&](int first) { return first <= opset; });
}

void set_entry(StringStringEntryProto& entry, const std::string& key, const std::string& value) {
  entry.set_key(key);
  entry.set_value(value);
}

void write_info(const TensorInfo& info, bool in_subgraph, ValueInfoProto& proto) {
  proto.set_name(info.name);
  // This is how a subgraph's value is read when its type is left to inference.
  if (in_subgraph && !info.ranked && info.type == DataType::Float32) return;
  TypeProto::Tensor& type = *proto.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int>(to_onnx_type(info.type)));
  if (!info.ranked) return;
  TensorShapeProto& shape = *type.mutable_shape();
  for (const int64_t size : info.shape) {
    TensorShapeProto::Dimension& dimension = *shape.add_dim();
    if (size != kOpenDimension) dimension.set_dim_value(size);
  }
}

class ModelWriter {
 public:
  explicit ModelWriter(const Model& model) {
    proto_.set_producer_name("tercel");
    write_graph(model.body, false, *proto_.mutable_graph());
    opsets_.try_emplace("", 17);
    proto_.set_ir_version(ir_version_for(opsets_[""]));
    for (const auto& [domain, version] : opsets_) {
      OperatorSetIdProto& import = *proto_.add_opset_import();
      import.set_domain(domain);
      import.set_version(version);
    }
    for (const auto& [key, value] : model.metadata) set_entry(*proto_.add_metadata_props(), key, value);
  }

  void save(const fs::path& path, size_t embedded_limit) {
    size_t size = proto_.ByteSizeLong();
    for (const auto& [tensor, proto] : tensors_) size += tensor->byte_size() + kFieldOverhead;
    if (size > embedded_limit) {
      const fs::path data = fs::path(path) += ".data";
      write_atomically(data, [&](std::ostream& stream) { write_external(stream, data.filename().string()); });
    }
    for (const auto& [tensor, proto] : tensors_) {
      if (proto->external_data().empty()) proto->set_raw_data(tensor->data(), tensor->byte_size());
    }
    write_atomically(path, [&](std::ostream& stream) {
      // A failure of the stream is reported by write_atomically.
      require(proto_.SerializeToOstream(&stream) || !stream, "the model is too large for an ONNX file");
    });
  }

 private:
  static constexpr size_t kFieldOverhead = 32;
  static constexpr size_t kPageBytes = 4096;

  /// Small tensors stay in the model, where other tools' shape inference needs them.
  void write_external(std::ostream& stream, const std::string& location) {
    size_t end = 0;
    for (const auto& [tensor, proto] : tensors_) {
      if (tensor->byte_size() < kPageBytes) continue;
      const size_t offset = round_up(end, kPageBytes);
      end = offset + tensor->byte_size();
      stream.seekp(static_cast<std::streamoff>(offset));
      stream.write(tensor->data<char>(), static_cast<std::streamsize>(tensor->byte_size()));
      proto->set_data_location(TensorProto::EXTERNAL);
      set_entry(*proto->add_external_data(), "location", location);
      set_entry(*proto->add_external_data(), "offset", std::to_string(offset));
      set_entry(*proto->add_external_data(), "length", std::to_string(tensor->byte_size()));
    }
  }

  void write_graph(const Model::Body& body, bool is_subgraph, GraphProto& graph) {
    graph.set_name(is_subgraph ? "subgraph" : "main");
    for (const TensorInfo& input : body.inputs) write_info(input, is_subgraph, *graph.add_input());
    for (const TensorInfo& output : body.outputs) write_info(output, is_subgraph, *graph.add_output());
    for (const auto& [name, tensor] : body.constants) {
      TensorProto& proto = *graph.add_initializer();
      proto.set_name(name);
      declare(tensor, proto);
    }
    std::unordered_set<std::string_view> names;
    for (const Model::Node& node : body.nodes) {
      NodeProto& proto = *graph.add_node();
      if (names.insert(node.name).second) proto.set_name(node.name);  // ONNX Runtime refuses a repeated name.
      write_node(node, proto);
    }
  }

  void write_node(const Model::Node& node, NodeProto& proto) {
    if (node.primitive) fail("{} has no form in ONNX", describe(node));
    const size_t dot = node.type.rfind('.');
    const std::string domain = dot == std::string::npos ? "" : node.type.substr(0, dot);
    const int opset = opsets_.try_emplace(domain, node.opset).first->second;
    if (opset != node.opset) {
      fail("{} has opset {} and others have {}, but an ONNX file holds one", describe(node), node.opset, opset);
    }
    proto.set_op_type(dot == std::string::npos ? node.type : node.type.substr(dot + 1));
    if (!domain.empty()) proto.set_domain(domain);
    proto.mutable_input()->Add(node.inputs.begin(), node.inputs.end());
    proto.mutable_output()->Add(node.outputs.begin(), node.outputs.end());
    for (const auto& [name, value] : node.attributes) {
      AttributeProto& attribute = *proto.add_attribute();
      attribute.set_name(name);
      attribute.set_type(std::visit([&](const auto& held) { return this->store(held, attribute); }, value));
    }
  }

  /// The elements are filled in once it is known where they go.
  void declare(const Tensor& tensor, TensorProto& proto) {
    proto.set_data_type(static_cast<int>(to_onnx_type(tensor.type())));
    proto.mutable_dims()->Add(tensor.shape().begin(), tensor.shape().end());
    tensors_.emplace_back(&tensor, &proto);
  }

  using Type = AttributeProto::AttributeType;
  static Type store(int64_t value, AttributeProto& proto) {
    proto.set_i(value);
    return AttributeProto::INT;
  }
  static Type store(float value, AttributeProto& proto) {
    proto.set_f(value);
    return AttributeProto::FLOAT;
  }
  static Type store(const std::string& value, AttributeProto& proto) {
    proto.set_s(value);
    return AttributeProto::STRING;
  }
  static Type store(const std::vector<int64_t>& values, AttributeProto& proto) {
    proto.mutable_ints()->Add(values.begin(), values.end());
    return AttributeProto::INTS;
  }
  static Type store(const std::vector<float>& values, AttributeProto& proto) {
    proto.mutable_floats()->Add(values.begin(), values.end());
    return AttributeProto::FLOATS;
  }
  static Type store(const std::vector<std::string>& values, AttributeProto& proto) {
    proto.mutable_strings()->Add(values.begin(), values.end());
    return AttributeProto::STRINGS;
  }
  Type store(const Tensor& tensor, AttributeProto& proto) {
    declare(tensor, *proto.mutable_t());
    return AttributeProto::TENSOR;
  }
  Type store(const std::shared_ptr<const Model::Body>& body, AttributeProto& proto) {
    write_graph(*body, true, *proto.mutable_g());
    return AttributeProto::GRAPH;
  }

  ModelProto proto_;
  std::map<std::string, int> opsets_;
  std::vector<std::pair<const Tensor*, TensorProto*>> tensors_;
};

}  // namespace
}  // namespace onnx

void write_onnx(const std::filesystem::path& path, const Model& model, size_t embedded_limit) {
  const Model uniform{onnx::with_one_opset(model.body), model.metadata};
  onnx::ModelWriter(uniform).save(path, embedded_limit);
}

}  // namespace tercel
