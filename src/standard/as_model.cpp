#include "standard/as_model.hpp"

namespace tercel {

Model as_model(const Graph& graph) {
  Model model;
  const auto names = [&](const Values& values) {
    std::vector<std::string> result;
    for (const Value* value : values) {
      result.push_back(std::to_string(value->id));
      if (value->constant) model.body.constants[result.back()] = *value->constant;
    }
    return result;
  };
  const auto infos = [&](const Values& values) {
    std::vector<TensorInfo> result;
    for (const Value* value : values) result.push_back({names({value}).front(), value->type, value->shape});
    return result;
  };
  model.body.inputs = infos(graph.inputs());
  model.body.outputs = infos(graph.outputs());
  for (const Node* node : graph.nodes()) {
    model.body.nodes.push_back(
        {.name = node->name, .inputs = names(node->inputs), .outputs = names(node->outputs), .primitive = node->op});
  }
  return model;
}

}  // namespace tercel
