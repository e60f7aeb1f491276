#include <algorithm>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "formats/allowance.hpp"
#include "formats/engine_file/description.hpp"
#include "formats/engine_file/schema_generated.h"
#include "formats/order_nodes.hpp"
#include "formats/stored_tensor.hpp"

namespace tercel::stored {
namespace {

using flatbuffers::Vector;

template <typename Part>
const Part& present(const Part* part) {
  require(part != nullptr, "an attribute has no value");
  return *part;
}

template <typename Value>
Value only(std::vector<Value> values) {
  require(values.size() == 1, "an attribute has {} values in place of one", values.size());
  return std::move(values.front());
}

DataType element_type(int code) {
  const auto type = from_onnx_type(code);
  require(type.has_value(), "the element type number {} is unknown", code);
  return *type;
}

class Joiner {
 public:
  Joiner(const Description& description, const FileBytes& weights) : description_(&description), weights_(&weights) {}

  Model join() {
    Model model{.body = read_body(*description_->body())};
    for (const Entry* entry : *description_->metadata()) model.metadata[text(entry->key())] = text(entry->value());
    return model;
  }

 private:
  template <typename Number>
  std::vector<Number> numbers(const Vector<Number>& stored) {
    copies_.spend(stored.size() * sizeof(Number));
    // The verifier checks that a list's length is aligned, but not that 8-byte elements are.
    std::vector<Number> values(stored.size());
    std::copy_n(stored.Data(), values.size() * sizeof(Number), reinterpret_cast<uint8_t*>(values.data()));
    return values;
  }

  std::string text(uint32_t index) {
    require(index < description_->texts()->size(), "text number {} is missing", index);
    const flatbuffers::String& stored = *description_->texts()->Get(index);
    copies_.spend(sizeof(std::string) + stored.size());
    return stored.str();
  }

  std::vector<std::string> texts(const Vector<uint32_t>& indices) {
    std::vector<std::string> values;
    for (const uint32_t index : indices) values.push_back(text(index));
    return values;
  }

  tercel::Tensor read_tensor(const Tensor& stored) {
    const DataType type = element_type(stored.type());
    const Shape shape = numbers(*stored.shape());
    const size_t size = static_cast<size_t>(element_count(shape)) * size_of(type);
    const std::span<const std::byte> all = weights_->bytes;
    require(stored.offset() % kAlignment == 0 && stored.offset() <= all.size() && size <= all.size() - stored.offset(),
            "a tensor lies outside the weights");
    return stored_tensor(type, shape, {all.subspan(stored.offset(), size), weights_->owner});
  }

  TensorInfo read_info(const Info& stored) {
    const Shape shape = numbers(*stored.shape());
    require(shape.size() <= limits::kRank &&
                std::ranges::all_of(shape, [](int64_t size) { return size >= kOpenDimension; }),
            "an input or output has no valid shape");
    return {text(stored.name()), element_type(stored.type()), shape, stored.ranked()};
  }

  Model::Attribute read_attribute(const Attribute& stored) {
    switch (stored.kind()) {
      case Kind::Integer: return only(numbers(present(stored.integers())));
      case Kind::Float: return only(numbers(present(stored.floats())));
      case Kind::Text: return only(texts(present(stored.texts())));
      case Kind::Tensor: return read_tensor(present(stored.tensor()));
      case Kind::Integers: return numbers(present(stored.integers()));
      case Kind::Floats: return numbers(present(stored.floats()));
      case Kind::Texts: return texts(present(stored.texts()));
      case Kind::Body: return std::make_shared<const Model::Body>(read_body(present(stored.body())));
    }
    fail("an attribute is of an unknown kind");
  }

  Model::Node read_node(const Node& stored) {
    copies_.spend(sizeof(Model::Node));
    Model::Node node{text(stored.name()), text(stored.type()), stored.opset(), texts(*stored.inputs()),
                     texts(*stored.outputs())};
    require(!node.type.empty(), "a node has no operator");
    for (const Attribute* attribute : *stored.attributes()) {
      node.attributes.emplace(text(attribute->name()), read_attribute(*attribute));
    }
    return node;
  }

  Model::Body read_body(const Body& stored) {
    Model::Body body;
    for (const Info* input : *stored.inputs()) body.inputs.push_back(read_info(*input));
    for (const Info* output : *stored.outputs()) body.outputs.push_back(read_info(*output));
    for (const Constant* constant : *stored.constants()) {
      body.constants.emplace(text(constant->name()), read_tensor(*constant->tensor()));
    }
    for (const Node* node : *stored.nodes()) body.nodes.push_back(read_node(*node));
    return body;
  }

  const Description* description_;
  const FileBytes* weights_;
  // One stored list or text can be named many times over.
  Allowance copies_{"the model's nodes and names", limits::kModelStructureBytes};
};

}  // namespace

Model join(std::span<const std::byte> description, const FileBytes& weights) {
  require(description.size() < FLATBUFFERS_MAX_BUFFER_SIZE, "the description of the model is too large");
  // A level of subgraphs is three levels of tables, and a node has a few tables.
  constexpr int kDepth = 4 * limits::kNesting;
  constexpr size_t kTables = 16 * limits::kNodes;
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(description.data()), description.size(), kDepth,
                                 kTables);
  require(VerifyDescriptionBuffer(verifier), "the description of the model is damaged");
  Model model = Joiner(*GetDescription(description.data()), weights).join();
  order_nodes(model.body);
  return model;
}

}  // namespace tercel::stored
