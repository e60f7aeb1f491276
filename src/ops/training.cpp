#include "ops/training.hpp"

#include "ops/support.hpp"

namespace tercel {

std::string Dropout::attributes() const { return fmt::format("{} layer {}", rule.ratio, rule.layer); }

Types Dropout::infer(const Types& inputs) {
  expect_count(inputs, 2);
  expect_float(inputs[0]);
  require(inputs[1].size() == 1, "the key is one number, not {}", to_string(inputs[1]));
  return {inputs[0]};
}

void Dropout::evaluate(const Evaluation& evaluation) const {
  std::vector<double> values = values_of<double>(evaluation.inputs[0]);
  const float key = values_of<float>(evaluation.inputs[1]).front();
  for (size_t i = 0; i < values.size(); ++i) values[i] *= rule.apply(1, key, i);
  store(evaluation.outputs[0], values);
}

std::vector<Expr> CrossEntropy::decomposed(const Expr& logits, const Expr& targets) {
  const Expr shifted = logits - logits.reduce(ReduceKind::Max, {1});
  const Expr shares = shifted.unary(UnaryKind::Exp);
  const Expr total = shares.reduce(ReduceKind::Sum, {1});
  return {total.unary(UnaryKind::Log) - (targets * shifted).reduce(ReduceKind::Sum, {1}), shares / total - targets};
}

Types CrossEntropy::infer(const Types& inputs) {
  expect_count(inputs, 2);
  expect_float(inputs[0]);
  expect_rank(inputs[0], 2);
  require(inputs[0] == inputs[1], "the targets {} do not fit {}", to_string(inputs[1]), to_string(inputs[0]));
  return {{inputs[0].type, {inputs[0].shape[0], 1}}, inputs[0]};
}

void CrossEntropy::evaluate(const Evaluation& evaluation) {
  Graph folding;
  const auto constant = [&](size_t index) { return Expr(folding, folding.constant(evaluation.inputs[index])); };
  const std::vector<Expr> results = decomposed(constant(0), constant(1));
  for (size_t i = 0; i < results.size(); ++i) store(evaluation.outputs[i], *results[i]->constant);
}

std::string Update::attributes() const {
  return fmt::format("{} momentum {} decay {}", rule.adam ? "AdamW" : "SGD", rule.momentum, rule.decay);
}

Types Update::infer(const Types& inputs) const {
  expect_count(inputs, 3 + averages());
  require(inputs[0] == TensorType{DataType::Float32, {kStepNumbers}}, "the step's numbers are malformed");
  for (const TensorType& input : std::span(inputs).subspan(1)) {
    require(input == TensorType{DataType::Float32, inputs[1].shape}, "cannot update {} by {}", to_string(input),
            to_string(inputs[1]));
  }
  return {inputs.begin() + 2, inputs.end()};
}

void Update::evaluate(const Evaluation& evaluation) const {
  UpdateOperands operands{evaluation.inputs[0].data<StepNumbers>(), evaluation.inputs[1].data<float>()};
  for (size_t i = 0; i <= averages(); ++i) {
    operands.state[i] = evaluation.inputs[2 + i].data<float>();
    operands.next[i] = evaluation.outputs[i].data<float>();
  }
  for (int64_t i = 0; i < evaluation.inputs[1].size(); ++i) {
    rule.adam ? operands.update<true>(rule, *operands.step, i) : operands.update<false>(rule, *operands.step, i);
  }
}

}  // namespace tercel
