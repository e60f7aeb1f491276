#pragma once

#include <cstddef>
#include <map>
#include <string_view>
#include <tuple>
#include <unordered_map>

#include "formats/onnx/schema.pb.h"

namespace tercel::onnx {

using Nodes = google::protobuf::RepeatedPtrField<NodeProto>;

/// The default domain has two spellings; this gives the empty one.
inline std::string_view plain_domain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

/// The functions that a model defines for itself.
class Functions {
 public:
  explicit Functions(ModelProto& model);

  /// Null if the node is an operator.
  [[nodiscard]] FunctionProto* called_by(const NodeProto& node) const;

  /// Refuses nodes that recur without end or would be too many once inlined, before any of that work is done.
  void check_size(const Nodes& nodes) { inlined_size(nodes, 0); }

 private:
  size_t inlined_size(const Nodes& nodes, int depth);
  size_t inlined_size(const FunctionProto& function, int depth);

  using Key = std::tuple<std::string_view, std::string_view, std::string_view>;  // Domain, name and overload.
  std::map<Key, FunctionProto*> functions_;
  std::unordered_map<const FunctionProto*, size_t> sizes_;
};

}  // namespace tercel::onnx
