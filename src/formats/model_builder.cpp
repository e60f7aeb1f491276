#include "formats/model_builder.hpp"

#include <utility>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/numbers.hpp"

namespace tercel {

ModelBuilder::ModelBuilder(Model::Body& body, int opset) : body_(&body), opset_(opset) {
  for (const TensorInfo& input : body.inputs) uses_[input.name] = 1;
  for (const auto& [name, tensor] : body.constants) uses_[name] = 1;
  for (const Model::Node& node : body.nodes) {
    for (const std::string& name : node.outputs) uses_[name] = 1;
  }
}

std::string ModelBuilder::unique(const std::string& wanted) {
  const size_t uses = uses_[wanted]++;
  return uses == 0 ? wanted : unique(fmt::format("{}_{}", wanted, uses));
}

std::string ModelBuilder::input(TensorInfo info) {
  info.name = unique(info.name);
  return body_->inputs.emplace_back(std::move(info)).name;
}

void ModelBuilder::output(const std::string& value, TensorInfo info) {
  info.name = unique(info.name);
  body_->nodes.push_back({.type = "Identity", .opset = opset_, .inputs = {value}, .outputs = {info.name}});
  body_->outputs.push_back(std::move(info));
}

std::string ModelBuilder::constant(Tensor tensor, const std::string& role) {
  return body_->constants.emplace(unique(layer_ + '/' + role), std::move(tensor)).first->first;
}

std::string ModelBuilder::scalar(float value) { return constant(make_tensor<float>({}, {value})); }

std::string ModelBuilder::integers(const Integers& values) {
  return constant(make_tensor({std::ssize(values)}, values));
}

std::vector<std::string> ModelBuilder::add_with_outputs(size_t count, const std::string& type,
                                                        std::vector<std::string> inputs, Attributes attributes) {
  require(body_->nodes.size() < limits::kNodes, "the model is past the limit of {} nodes", limits::kNodes);
  std::vector<std::string> outputs(count);
  for (std::string& output : outputs) output = unique(layer_ + '/' + type);
  body_->nodes.push_back({outputs.front(), type, opset_, std::move(inputs), outputs, std::move(attributes)});
  return outputs;
}

std::string ModelBuilder::add(const std::string& type, std::vector<std::string> inputs, Attributes attributes) {
  return add_with_outputs(1, type, std::move(inputs), std::move(attributes)).front();
}

std::string ModelBuilder::affine(std::string x, float scale, float offset) {
  if (scale != 1) x = add("Mul", {x, scalar(scale)});
  if (offset != 0) x = add("Add", {x, scalar(offset)});
  return x;
}

std::string ModelBuilder::clip(const std::string& x, float low, float high) {
  return add("Clip", {x, scalar(low), scalar(high)});
}

std::string ModelBuilder::concat(std::vector<std::string> parts, int64_t axis) {
  return parts.size() == 1 ? parts.front() : add("Concat", std::move(parts), {{"axis", axis}});
}

std::string ModelBuilder::pad(const std::string& x, const Integers& pads) { return add("Pad", {x, integers(pads)}); }

std::string ModelBuilder::reshape(const std::string& x, const Integers& shape) {
  return add("Reshape", {x, integers(shape)});
}

std::string ModelBuilder::slice(const std::string& x, int64_t axis, int64_t start, int64_t end) {
  return add("Slice", {x, integers({start}), integers({end}), integers({axis})});
}

std::string ModelBuilder::transpose(const std::string& x, Integers axes) {
  return add("Transpose", {x}, {{"perm", std::move(axes)}});
}

std::string ModelBuilder::swish(const std::string& x) { return add("Mul", {x, add("Sigmoid", {x})}); }

std::string ModelBuilder::mish(const std::string& x) { return add("Mul", {x, add("Tanh", {add("Softplus", {x})})}); }

std::string ModelBuilder::gelu_tanh(const std::string& x) {
  // x (1 + tanh(x (a + b x²))) / 2, with a = sqrt(2 / pi) and b = 0.044715 a.
  constexpr float kLinear = 0.7978846F;
  const std::string inner = add("Mul", {x, affine(add("Mul", {x, x}), 0.044715F * kLinear, kLinear)});
  return add("Mul", {x, affine(add("Tanh", {inner}), 0.5F, 0.5F)});
}

}  // namespace tercel
