#pragma once

#include "graph/operator.hpp"
#include "ops/expr.hpp"
#include "ops/training_math.hpp"

namespace tercel {

/// (input, key): see DropoutRule. Places count in row-major order. It is its own gradient.
struct Dropout {
  DropoutRule rule;

  static std::string_view name() { return "Dropout"; }
  [[nodiscard]] std::string attributes() const;
  static Types infer(const Types& inputs);
  void evaluate(const Evaluation& evaluation) const;
};

/// (logits [N,K], targets [N,K]), each row of targets summing to one. Gives each row's loss [N,1], and the loss's
/// gradient softmax(logits) - targets.
struct CrossEntropy {
  static std::vector<Expr> decomposed(const Expr& logits, const Expr& targets);

  static std::string_view name() { return "CrossEntropy"; }
  static std::string attributes() { return {}; }
  static Types infer(const Types& inputs);
  static void evaluate(const Evaluation& evaluation);
};

/// (StepNumbers, gradient, weights, averages...): gives the new weights and averages.
struct Update {
  UpdateRule rule;

  [[nodiscard]] size_t averages() const { return rule.adam ? 2 : 1; }

  static std::string_view name() { return "Update"; }
  [[nodiscard]] std::string attributes() const;
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
};

}  // namespace tercel
