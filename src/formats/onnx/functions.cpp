#include "formats/onnx/functions.hpp"

#include <limits>

#include "base/fail.hpp"
#include "base/limits.hpp"

namespace tercel::onnx {

Functions::Functions(ModelProto& model) {
  for (FunctionProto& function : *model.mutable_functions()) {
    const Key key{plain_domain(function.domain()), function.name(), function.overload()};
    require(functions_.emplace(key, &function).second, "the function {} is defined twice", function.name());
  }
}

FunctionProto* Functions::called_by(const NodeProto& node) const {
  const auto found = functions_.find({plain_domain(node.domain()), node.op_type(), node.overload()});
  return found == functions_.end() ? nullptr : found->second;
}

size_t Functions::inlined_size(const Nodes& nodes, int depth) {
  require(depth <= limits::kNesting, "subgraphs and functions are nested past the limit of {} levels",
          limits::kNesting);
  size_t size = 0;
  for (const NodeProto& node : nodes) {
    ++size;
    if (const FunctionProto* function = called_by(node)) size += inlined_size(*function, depth + 1);
    for (const AttributeProto& attribute : node.attribute()) {
      if (attribute.has_g()) size += inlined_size(attribute.g().node(), depth + 1);
    }
    require(size <= limits::kNodes, "the model is past the limit of {} nodes", limits::kNodes);
  }
  return size;
}

size_t Functions::inlined_size(const FunctionProto& function, int depth) {
  constexpr size_t kBeingMeasured = std::numeric_limits<size_t>::max();
  const auto [known, is_new] = sizes_.try_emplace(&function, kBeingMeasured);
  if (!is_new) {
    require(known->second != kBeingMeasured, "the function {} calls itself", function.name());
    return known->second;
  }
  const size_t size = inlined_size(function.node(), depth);
  return sizes_[&function] = size;
}

}  // namespace tercel::onnx
