#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/model.hpp"
#include "ops/expr.hpp"

namespace tercel::train {

/// A constant of a model that training changes.
struct Parameter {
  enum class Kind : uint8_t {
    Weights,
    Offset,     ///< A bias or a scale, which does not decay.
    Statistic,  ///< A batch norm's running mean or variance, which has no gradient.
  };

  std::string name;
  Kind kind = Kind::Weights;
  /// While it is trained, it is transposed to this order, which puts the layer's outputs innermost.
  Axes order;
};

/// Those of convolutions, dense layers and normalisations; with `freeze`, of the last layers only.
std::vector<Parameter> find_parameters(const Model& model, bool freeze);

/// The parameters' values, each in its order.
std::vector<Tensor> values_in(const Model& model, std::span<const Parameter> parameters);
Model with_values(Model model, std::span<const Parameter> parameters, std::span<const Tensor> values);

/// A model inside a graph, with its parameters as values of that graph.
class Network {
 public:
  /// With a `dropout_key` it is in training mode: it drops out, normalises by the batch's statistics, and lets no
  /// gradient through an Identity with "detach" in its name.
  Network(const Model& model, std::span<const Parameter> parameters, std::vector<Expr> values,
          std::optional<Expr> dropout_key);

  /// Adds the model's nodes, and returns its outputs.
  std::vector<Expr> operator()(const std::vector<Expr>& inputs);

  /// A value of the model, by its name, once the nodes have been added.
  [[nodiscard]] Expr find(const std::string& name) const;
  /// The parameters, with the statistics as this batch leaves them.
  [[nodiscard]] const std::vector<Expr>& values() const { return values_; }

 private:
  [[nodiscard]] std::optional<size_t> index_of(const std::string& name) const;

  const Model& model_;
  std::span<const Parameter> parameters_;
  std::vector<Expr> values_;
  std::optional<Expr> dropout_key_;
  std::map<std::string, Expr> results_;
};

/// An output with a row of numbers for each example, before its softmax if it has one.
Expr logits_of(const Expr& output);

}  // namespace tercel::train
