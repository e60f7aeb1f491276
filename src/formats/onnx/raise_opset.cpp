#include "formats/onnx/raise_opset.hpp"

#include <algorithm>
#include <set>

#include "base/numbers.hpp"
#include "formats/model_builder.hpp"

namespace tercel::onnx {
namespace {

constexpr int kOpset = 13;

bool is_standard(const Model::Node& node) { return !node.type.contains('.'); }

/// Makes attributes the node's next inputs, as later opsets have them.
void move_to_inputs(Model::Node& node, ModelBuilder& build, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const auto entry = node.attributes.extract(name);
    std::string& input = node.inputs.emplace_back();
    if (entry.empty()) continue;
    const Model::Attribute& value = entry.mapped();
    if (const auto* real = std::get_if<float>(&value)) input = build.scalar(*real);
    if (const auto* integer = std::get_if<int64_t>(&value)) input = build.integers({*integer});
    if (const auto* integers = std::get_if<std::vector<int64_t>>(&value)) input = build.integers(*integers);
    if (const auto* reals = std::get_if<std::vector<float>>(&value))
      input = build.constant(make_tensor({std::ssize(*reals)}, *reals));
  }
  while (node.inputs.back().empty()) node.inputs.pop_back();
}

/// These used to work on everything from the axis on.
void flatten_around(Model::Node& node, ModelBuilder& build) {
  const auto axis = node.attributes.try_emplace("axis", int64_t{1}).first->second;
  const std::string result = build.add(node.type, {build.add("Flatten", {node.inputs[0]}, {{"axis", axis}})});
  node = {node.name, "Reshape", kOpset, {result, build.add("Shape", {node.inputs[0]})}, node.outputs};
}

void raise(Model::Node& node, ModelBuilder& build) {
  const auto is = [&](std::initializer_list<std::string_view> types, int before = kOpset) {
    return node.opset < before && std::ranges::count(types, node.type) > 0;
  };
  if (is({"Squeeze", "Unsqueeze", "ReduceSum"})) move_to_inputs(node, build, {"axes"});
  if (is({"Split"})) move_to_inputs(node, build, {"split"});
  if (is({"Dropout"}, 12)) move_to_inputs(node, build, {"ratio"});
  if (is({"Pad"}, 11)) move_to_inputs(node, build, {"pads", "value"});
  if (is({"Clip"}, 11)) move_to_inputs(node, build, {"min", "max"});
  if (is({"Slice"}, 10)) move_to_inputs(node, build, {"starts", "ends", "axes"});
  if (is({"TopK"}, 10)) move_to_inputs(node, build, {"k"});
  if (is({"Upsample"}, 9)) move_to_inputs(node, build, {"scales"});
  if (is({"Upsample", "Resize"}, 11)) {
    node.type = "Resize";
    node.inputs.insert(node.inputs.begin() + 1, "");
    node.attributes["coordinate_transformation_mode"] = std::string("asymmetric");
    node.attributes["nearest_mode"] = std::string("floor");
  }
  if (is({"BatchNormalization"}, 9)) node.attributes.erase("spatial");
  if (is({"Scatter"})) node.type = "ScatterElements";
  if (is({"Softmax", "LogSoftmax", "Hardmax"})) flatten_around(node, build);
  node.opset = kOpset;
}

Model::Body raised(const Model::Body& body) {
  Model::Body result = body;
  ModelBuilder build(result, kOpset);
  result.nodes.clear();
  for (Model::Node node : body.nodes) {
    for (auto& [name, attribute] : node.attributes) {
      if (auto* inner = std::get_if<std::shared_ptr<const Model::Body>>(&attribute))
        *inner = std::make_shared<Model::Body>(raised(**inner));
    }
    build.begin_layer(name_of(node));
    if (is_standard(node) && node.opset < kOpset) raise(node, build);
    result.nodes.push_back(std::move(node));
  }
  return result;
}

}  // namespace

Model::Body with_one_opset(Model::Body body) {
  std::set<int> opsets;
  for (const Model::Node& node : body.nodes) {
    if (is_standard(node)) opsets.insert(node.opset);
  }
  return opsets.size() > 1 && *opsets.rbegin() == kOpset ? raised(body) : body;
}

}  // namespace tercel::onnx
