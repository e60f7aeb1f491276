#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "tercel/tensor.hpp"

namespace tercel {

class Operator;

/// The portable form of a network: ONNX's standard operators, with open dimensions and subgraphs.
/// Every importer produces one, and only it is saved or exported. Given input shapes, it specialises to a Graph.
struct Model {
  struct Body;

  using Attribute = std::variant<int64_t, float, std::string, Tensor, std::vector<int64_t>, std::vector<float>,
                                 std::vector<std::string>, std::shared_ptr<const Body>>;

  struct Node {
    std::string name;                  ///< May be empty, and need not be unique.
    std::string type;                  ///< "Conv", or "com.example.Scale" outside ONNX's default domain.
    int opset = 0;                     ///< The version of the operator set that gives the type its meaning.
    std::vector<std::string> inputs;   ///< An empty name is an optional input left out.
    std::vector<std::string> outputs;  ///< An empty name is an optional output that nobody wants.
    std::map<std::string, Attribute, std::less<>> attributes;
    /// Set in place of `type` on the pre- and post-processing that a task wraps around a model. Never saved.
    std::shared_ptr<const Operator> primitive;
  };

  /// A node may read the body's inputs, its constants, outputs of earlier nodes, and all that of enclosing bodies.
  struct Body {
    std::vector<TensorInfo> inputs;  ///< Without those that have a constant.
    std::vector<TensorInfo> outputs;
    std::map<std::string, Tensor, std::less<>> constants;
    std::vector<Node> nodes;
  };

  Body body;
  /// ONNX's metadata_props. Task settings live here under "tercel.", so they survive saving and exporting.
  std::map<std::string, std::string, std::less<>> metadata;
};

/// The element type with the number `code` in ONNX's TensorProto.DataType, if Tercel has it.
std::optional<DataType> from_onnx_type(int64_t code);
int64_t to_onnx_type(DataType type);

/// What people call a node: its name, or else its first output's.
const std::string& name_of(const Model::Node& node);
std::vector<const Model::Body*> subgraphs_of(const Model::Node& node);

/// "node conv1 (Conv)", for messages.
std::string describe(const Model::Node& node);

/// The names that a node reads, with those that its subgraphs take from outside; sorted, each once.
std::vector<std::string> names_read_by(const Model::Node& node);
/// The names that a body takes from enclosing bodies; sorted, each once.
std::vector<std::string> names_captured_by(const Model::Body& body);

}  // namespace tercel
