#include "graph/operator.hpp"

#include <fmt/core.h>

namespace tercel {

std::string to_string(const TensorType& type) {
  return fmt::format("{} {}", name_of(type.type), to_string(type.shape));
}

std::vector<Tensor> Operator::apply(std::span<const Tensor> inputs, const Frame& frame) const {
  Types types;
  for (const Tensor& input : inputs) types.push_back(type_of(input));
  std::vector<Tensor> outputs;
  for (TensorType& output : infer(types)) outputs.emplace_back(output.type, std::move(output.shape));
  evaluate({inputs, outputs, frame});
  return outputs;
}

}  // namespace tercel
