#include "ops/custom.hpp"

#include <mutex>

#include "ops/support.hpp"

namespace tercel {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<std::string, CustomOperator> definitions;
};

Registry& registry() {
  static Registry instance;
  return instance;
}

}  // namespace

void register_operator(const std::string& type, CustomOperator definition) {
  require(type.contains('.'), "the custom operator {0} needs a domain, as in com.example.{0}", type);
  require(definition.infer && definition.run_cpu, "the custom operator {} needs both infer and run_cpu", type);
  const std::scoped_lock lock(registry().mutex);
  require(registry().definitions.emplace(type, std::move(definition)).second, "{} is registered already", type);
}

const CustomOperator* find_custom_operator(const std::string& type) {
  const std::scoped_lock lock(registry().mutex);
  const auto found = registry().definitions.find(type);
  return found == registry().definitions.end() ? nullptr : &found->second;
}

std::string Custom::attributes() const {
  std::string text;
  for (const auto& [key, value] : settings) {
    text += fmt::format("{} {} #{:x} ", key, to_string(type_of(value)),
                        fingerprint(std::span(value.data(), value.byte_size())));
  }
  return text;
}

Types Custom::infer(const Types& inputs) const {
  std::vector<TensorInfo> infos;
  for (const TensorType& input : inputs) infos.push_back({"", input.type, input.shape});
  Types outputs;
  for (const TensorInfo& output : definition->infer(infos, settings)) outputs.push_back({output.type, output.shape});
  return outputs;
}

void Custom::evaluate(const Evaluation& evaluation) const {
  definition->run_cpu(evaluation.inputs, evaluation.outputs, settings);
}

}  // namespace tercel
