#pragma once

#include "graph/operator.hpp"
#include "tercel/custom_operator.hpp"

namespace tercel {

/// A node of an operator that the user has registered.
struct Custom {
  std::string type;
  const CustomOperator* definition = nullptr;
  Attributes settings;

  [[nodiscard]] std::string_view name() const { return type; }
  [[nodiscard]] std::string attributes() const;
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
};

/// Null if there is none. A definition lasts as long as the process.
const CustomOperator* find_custom_operator(const std::string& type);

}  // namespace tercel
