#include "eval/node_errors.hpp"

#include <algorithm>
#include <cmath>

#include "base/log.hpp"
#include "base/numbers.hpp"
#include "ops/detect_boxes.hpp"
#include "standard/as_model.hpp"
#include "standard/specialise.hpp"
#include "tercel/error.hpp"

namespace tercel::eval {
namespace {

/// One side's values, each kept for as long as a node needs it.
class Side {
 public:
  Side(const Graph& graph, std::span<const Tensor> inputs) : known_(graph.value_count()), uses_(graph.value_count()) {
    for (size_t i = 0; i < inputs.size(); ++i) known_[graph.inputs()[i]->id] = inputs[i];
  }

  [[nodiscard]] std::vector<Tensor> tensors(const Values& values) const {
    std::vector<Tensor> found;
    for (const Value* value : values) found.push_back(known_[value->id]);
    return found;
  }

  void advance(const Node& node, const std::vector<Tensor>& results) {
    for (size_t i = 0; i < results.size(); ++i) known_[node.outputs[i]->id] = results[i];
    for (const Value* input : node.inputs) {
      if (++uses_[input->id] == input->users.size()) known_[input->id] = Tensor();
    }
  }

 private:
  std::vector<Tensor> known_;
  std::vector<size_t> uses_;
};

/// A device that refuses its own result, as one does after an overflow, has diverged: NaN stands for what it gave.
std::vector<Tensor> run_or_nan(Runner& runner, const Node& node, const std::vector<Tensor>& operands,
                               const Frame& frame) {
  try {
    return copies_of(runner.run(operands, frame));
  } catch (const Error& error) {
    log::debug("{}", error.what());
    std::vector<Tensor> results;
    for (const Value* output : node.outputs)
      results.push_back(make_tensor(output->shape, std::vector<float>(output->size(), NAN), output->type));
    return results;
  }
}

}  // namespace

double relative_error(std::span<const Tensor> actual, std::span<const Tensor> expected) {
  if (!std::ranges::equal(actual, expected, {}, type_of, type_of)) return HUGE_VAL;
  double worst = 0;
  for (size_t t = 0; t < actual.size(); ++t) {
    const std::vector<double> got = values_of<double>(actual[t]);
    const std::vector<double> wanted = values_of<double>(expected[t]);
    double difference = 0;
    double norm = 1e-12;
    for (size_t i = 0; i < got.size(); ++i) {
      if (std::isfinite(wanted[i])) norm += wanted[i] * wanted[i];
      if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
      difference += (got[i] - wanted[i]) * (got[i] - wanted[i]);
    }
    worst = std::isnan(difference) ? HUGE_VAL : std::max(worst, std::sqrt(difference / norm));
  }
  return worst;
}

Graph simplified_graph(const Program& program, std::span<const Tensor> inputs) {
  Types types;
  for (const Tensor& input : inputs) types.push_back(type_of(input));
  Segment segment = specialise(program.body(), Position::start_of(program.body()), types, inputs);
  if (segment.end != Segment::End::Outputs) {
    log::info("leaving out the nodes from {} on, where a shape depends on data",
              describe(program.body().nodes[segment.next.node]));
  }
  simplify(segment.graph);
  return std::move(segment.graph);
}

std::vector<NodeError> node_errors(const Program& program, const Target& baseline, std::span<const Tensor> inputs,
                                   const Frame& frame) {
  const Graph graph = simplified_graph(program, inputs);
  Side expected(graph, inputs);
  Side actual(graph, inputs);
  std::vector<NodeError> errors;
  for (const Node* node : graph.nodes()) {
    if (node->as<DetectBoxes>() != nullptr) break;  // Boxes are compared as boxes.
    Values variables;
    for (const Value* input : node->inputs) {
      if (!input->constant && std::ranges::count(variables, input) == 0) variables.push_back(input);
    }
    const auto body =
        std::make_shared<const Model::Body>(as_model(graph.extract(variables, {node}, node->outputs)).body);
    const std::vector<Tensor> wanted =
        copies_of(Runner(std::make_shared<Program>(body, baseline)).run(expected.tensors(variables), frame));
    Runner runner(std::make_shared<Program>(body, program.target()));
    const std::vector<Tensor> alone = run_or_nan(runner, *node, expected.tensors(variables), frame);
    const std::vector<Tensor> chained = run_or_nan(runner, *node, actual.tensors(variables), frame);
    errors.push_back({node->name, std::string(node->op->name()), node->output()->shape, relative_error(alone, wanted),
                      relative_error(chained, wanted)});
    expected.advance(*node, wanted);
    actual.advance(*node, chained);
  }
  return errors;
}

}  // namespace tercel::eval
