#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fail.hpp"
#include "model/model.hpp"
#include "ops/expr.hpp"

namespace tercel::standard {

using Integers = std::vector<int64_t>;

/// Thrown where a node's expansion depends on the elements of an input that is not a constant.
struct NeedsValue : std::exception {
  explicit NeedsValue(size_t index) : input(index) {}
  size_t input;
};

/// A model's node, with the values that its inputs have in the graph being built.
class Call {
 public:
  Call(const Model::Node& node, Graph& graph, Values inputs) : node_(node), graph_(graph), inputs_(std::move(inputs)) {}

  [[nodiscard]] const Model::Node& node() const { return node_; }
  [[nodiscard]] int opset() const { return node_.opset; }
  [[nodiscard]] bool wants(size_t output) const {
    return output < node_.outputs.size() && !node_.outputs[output].empty();
  }
  [[nodiscard]] Expr constant(Tensor tensor) const { return {graph_, graph_.constant(std::move(tensor))}; }
  [[nodiscard]] Expr constant(const Integers& numbers) const;

  // Inputs. Asking for one that is missing is an error.

  [[nodiscard]] bool has(size_t index) const { return index < inputs_.size() && inputs_[index] != nullptr; }
  [[nodiscard]] Expr operator[](size_t index) const;
  [[nodiscard]] std::optional<Expr> optional(size_t index) const {
    return has(index) ? std::optional((*this)[index]) : std::nullopt;
  }
  [[nodiscard]] std::vector<Expr> all() const;
  /// The input's elements. If they are not known yet, the model runs up to here and is then specialised further.
  [[nodiscard]] const Tensor& value(size_t index) const;
  [[nodiscard]] Integers integers_in(size_t index) const;
  [[nodiscard]] int64_t integer_in(size_t index) const;
  [[nodiscard]] double real_in(size_t index) const;
  /// A list that is an input in later opsets and an attribute in earlier ones; empty if it is neither.
  [[nodiscard]] Integers integers_in(size_t index, std::string_view attribute) const;

  // Attributes. Asking without a default for one that is missing is an error.

  [[nodiscard]] bool has(std::string_view name) const { return node_.attributes.contains(name); }
  template <typename T>
  [[nodiscard]] const T& get(std::string_view name) const {
    const auto found = node_.attributes.find(name);
    require(found != node_.attributes.end(), "the attribute {} is missing", name);
    require(std::holds_alternative<T>(found->second), "the attribute {} has the wrong type", name);
    return std::get<T>(found->second);
  }
  [[nodiscard]] int64_t integer(std::string_view name) const { return get<int64_t>(name); }
  [[nodiscard]] int64_t integer(std::string_view name, int64_t usual) const {
    return has(name) ? integer(name) : usual;
  }
  [[nodiscard]] bool flag(std::string_view name, bool usual = false) const { return integer(name, usual ? 1 : 0) != 0; }
  [[nodiscard]] float real(std::string_view name, float usual) const { return has(name) ? get<float>(name) : usual; }
  [[nodiscard]] Integers integers(std::string_view name, Integers usual = {}) const;
  /// One of `allowed`; the first by default.
  [[nodiscard]] std::string_view choice(std::string_view name, std::initializer_list<std::string_view> allowed) const;
  /// An element type, by its number in ONNX.
  [[nodiscard]] DataType type(std::string_view name, DataType usual) const;
  /// The attribute "axis", as an axis of the first input.
  [[nodiscard]] size_t axis(int64_t usual) const { return (*this)[0].axis(integer("axis", usual)); }

 private:
  const Model::Node& node_;
  Graph& graph_;
  Values inputs_;
};

/// Checks a list of axes, negative ones counting from the end, against a rank and for repeats.
Axes to_axes(const Integers& axes, size_t rank);
/// The axes from `first` on.
Axes axes_from(size_t first, size_t rank);
/// The product of the dimensions from `first` up to `end`.
int64_t extent(const Shape& shape, size_t first, size_t end);
/// Throws unless a count or a size from the model is one that a tensor may have.
int64_t checked_size(int64_t size, std::string_view what, int64_t least = 0);

}  // namespace tercel::standard
