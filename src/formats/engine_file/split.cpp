#include <unordered_map>

#include "base/fail.hpp"
#include "base/host_device.hpp"
#include "formats/engine_file/description.hpp"
#include "formats/engine_file/schema_generated.h"

namespace tercel::stored {
namespace {

using flatbuffers::Offset;

// Each part is built in a statement of its own: the order in which arguments are evaluated would show in the bytes.
class Splitter {
 public:
  Parts split(const Model& model) {
    const auto body = write_body(model.body);
    const auto metadata = list(model.metadata, [&](const auto& entry) {
      const uint32_t key = text(entry.first);
      return CreateEntry(buffer_, key, text(entry.second));
    });
    const auto texts = buffer_.CreateVector(texts_);
    buffer_.Finish(CreateDescription(buffer_, texts, body, metadata));
    return {{buffer_.GetBufferPointer(), buffer_.GetBufferPointer() + buffer_.GetSize()}, std::move(weights_)};
  }

 private:
  template <typename Items, typename Write, typename Element = std::invoke_result_t<Write, typename Items::value_type>>
  Offset<flatbuffers::Vector<Element>> list(const Items& items, const Write& write) {
    std::vector<Element> elements;
    elements.reserve(items.size());
    for (const auto& item : items) elements.push_back(write(item));
    return buffer_.CreateVector(elements);
  }

  uint32_t text(const std::string& value) {
    const auto [entry, is_new] = text_indices_.try_emplace(value, texts_.size());
    if (is_new) texts_.push_back(buffer_.CreateString(value));
    return entry->second;
  }

  Offset<flatbuffers::Vector<uint32_t>> texts(const std::vector<std::string>& values) {
    return list(values, [&](const std::string& value) { return text(value); });
  }

  Offset<Tensor> write_tensor(const tercel::Tensor& tensor) {
    const auto [entry, is_new] = offsets_.try_emplace({tensor.data(), tensor.byte_size()}, weight_bytes_);
    if (is_new) {
      weights_.push_back(tensor);
      weight_bytes_ += round_up(tensor.byte_size(), kAlignment);
    }
    return CreateTensorDirect(buffer_, static_cast<int>(to_onnx_type(tensor.type())), &tensor.shape(), entry->second);
  }

  Offset<Attribute> write_attribute(const std::string& name, const Model::Attribute& value) {
    Offset<flatbuffers::Vector<int64_t>> integers;
    Offset<flatbuffers::Vector<float>> floats;
    Offset<flatbuffers::Vector<uint32_t>> words;
    Offset<Tensor> tensor;
    Offset<Body> body;
    static_assert(std::variant_size_v<Model::Attribute> == static_cast<size_t>(Kind::MAX) + 1);
    const auto kind = static_cast<Kind>(value.index());
    switch (kind) {
      case Kind::Integer: integers = buffer_.CreateVector(&std::get<int64_t>(value), 1); break;
      case Kind::Float: floats = buffer_.CreateVector(&std::get<float>(value), 1); break;
      case Kind::Text: words = texts({std::get<std::string>(value)}); break;
      case Kind::Tensor: tensor = write_tensor(std::get<tercel::Tensor>(value)); break;
      case Kind::Integers: integers = buffer_.CreateVector(std::get<std::vector<int64_t>>(value)); break;
      case Kind::Floats: floats = buffer_.CreateVector(std::get<std::vector<float>>(value)); break;
      case Kind::Texts: words = texts(std::get<std::vector<std::string>>(value)); break;
      case Kind::Body: body = write_body(*std::get<std::shared_ptr<const Model::Body>>(value)); break;
    }
    return CreateAttribute(buffer_, text(name), kind, integers, floats, words, tensor, body);
  }

  Offset<Node> write_node(const Model::Node& node) {
    if (node.primitive) fail("{} cannot be saved", describe(node));
    const uint32_t name = text(node.name);
    const uint32_t type = text(node.type);
    const auto inputs = texts(node.inputs);
    const auto outputs = texts(node.outputs);
    const auto attributes =
        list(node.attributes, [&](const auto& entry) { return write_attribute(entry.first, entry.second); });
    return CreateNode(buffer_, name, type, node.opset, inputs, outputs, attributes);
  }

  Offset<Body> write_body(const Model::Body& body) {
    const auto write_info = [&](const TensorInfo& info) {
      return CreateInfoDirect(buffer_, text(info.name), static_cast<int>(to_onnx_type(info.type)), &info.shape,
                              info.ranked);
    };
    const auto inputs = list(body.inputs, write_info);
    const auto outputs = list(body.outputs, write_info);
    const auto constants = list(body.constants, [&](const auto& entry) {
      const uint32_t name = text(entry.first);
      return CreateConstant(buffer_, name, write_tensor(entry.second));
    });
    const auto nodes = list(body.nodes, [&](const Model::Node& node) { return write_node(node); });
    return CreateBody(buffer_, inputs, outputs, constants, nodes);
  }

  flatbuffers::FlatBufferBuilder buffer_;
  std::vector<Offset<flatbuffers::String>> texts_;
  std::unordered_map<std::string, uint32_t> text_indices_;
  std::vector<tercel::Tensor> weights_;
  std::map<std::pair<const void*, size_t>, uint64_t> offsets_;  // Tensors that share their elements are stored once.
  uint64_t weight_bytes_ = 0;
};

}  // namespace

Parts split(const Model& model) { return Splitter().split(model); }

}  // namespace tercel::stored
