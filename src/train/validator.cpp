#include "train/validator.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "standard/as_model.hpp"
#include "train/loader.hpp"

namespace tercel::train {
namespace {

Types batch_types(const Lesson& lesson, Split split) {
  // Each run takes the weights anew, so small examples go many at a time.
  constexpr int64_t kElements = 1 << 19;
  const bool drawn = lesson.task.count(Split::Training) == kEndless;
  const int64_t filling = drawn ? 1 : kElements / lesson.task.batch_types(split, 1).front().size();
  return lesson.task.batch_types(split, std::min(std::max(lesson.recipe.batch, filling), lesson.task.count(split)));
}

/// (batch..., parameters...) -> (losses, predictions...)
std::shared_ptr<Program> scoring_program(const Lesson& lesson, Split split, const Target& target) {
  Graph graph;
  std::vector<Expr> batch;
  for (const TensorType& type : batch_types(lesson, split)) batch.emplace_back(graph, graph.input(type));
  std::vector<Expr> values;
  for (const Tensor& value : values_in(lesson.task.model(), lesson.parameters)) {
    values.emplace_back(graph, graph.input(type_of(value)));
  }
  Network network(lesson.task.model(), lesson.parameters, values, std::nullopt);
  const Assessment assessment = lesson.task.assess(split, batch, network);
  Values outputs{assessment.losses};
  outputs.insert(outputs.end(), assessment.predictions.begin(), assessment.predictions.end());
  graph.set_outputs(outputs);
  return std::make_shared<Program>(std::make_shared<Model::Body>(as_model(graph).body), target);
}

}  // namespace

Validator::Validator(const Lesson& lesson, Split split, const Target& target)
    : task_(lesson.task),
      split_(split),
      parameters_(lesson.parameters.size()),
      batch_(allocate_batch(batch_types(lesson, split), *target.backends.front())),
      runner_(scoring_program(lesson, split, target)) {}

Score Validator::operator()(std::span<const Tensor> state) {
  std::vector<Tensor> inputs = batch_;
  inputs.insert(inputs.end(), state.begin(), state.begin() + static_cast<ptrdiff_t>(parameters_));
  Score sum;
  double examples = 0;
  for (int64_t next = 0; next < task_.count(split_);) {
    int64_t rows = 0;
    while (rows < batch_.front().shape()[0] && next < task_.count(split_)) {
      rows += task_.load(split_, next++, nullptr, {batch_, rows}) ? 1 : 0;
    }
    const std::span<const Tensor> outputs = runner_.run(inputs);
    std::vector<Tensor> predictions(outputs.begin() + 1, outputs.end());
    for (int64_t row = 0; row < rows; ++row, ++examples) {
      sum.loss += outputs.front().data<float>()[row];
      sum.error += task_.error({batch_, row}, {predictions, row});
    }
  }
  require(examples > 0, "none of the held-out images can be read");
  return {sum.loss / examples, sum.error / examples};
}

}  // namespace tercel::train
