#pragma once

#include <concepts>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <typeinfo>
#include <utility>
#include <vector>

#include "graph/frame.hpp"
#include "tercel/tensor.hpp"

namespace tercel {

/// Everything about a tensor but its elements. In a Graph, every dimension is known.
struct TensorType {
  DataType type = DataType::Float32;
  Shape shape;

  [[nodiscard]] size_t rank() const { return shape.size(); }
  [[nodiscard]] int64_t size() const { return element_count(shape); }
  bool operator==(const TensorType&) const = default;
};

using Types = std::vector<TensorType>;

/// "float32 1x3x8x8".
std::string to_string(const TensorType& type);
inline TensorType type_of(const Tensor& tensor) { return {tensor.type(), tensor.shape()}; }

/// The operands of a plain evaluation. The outputs exist already, with the types that the shape rule gave.
struct Evaluation {
  std::span<const Tensor> inputs;
  std::span<Tensor> outputs;
  Frame frame;
};

/// An operator is a struct of typed attributes with a name, a shape rule that throws for operands it cannot take, and
/// a plain evaluation. It may add `int64_t flops(inputs, outputs)`. If it declares `kReadsFrame`, it is never folded or
/// merged with another; otherwise equal attributes() must mean equal behaviour.
template <typename Op>
concept Primitive = requires(const Op& op, const Types& inputs, const Evaluation& evaluation) {
  { op.name() } -> std::convertible_to<std::string_view>;
  { op.attributes() } -> std::same_as<std::string>;
  { op.infer(inputs) } -> std::same_as<Types>;
  op.evaluate(evaluation);
};

/// Any Primitive.
class Operator {
 public:
  virtual ~Operator() = default;

  [[nodiscard]] virtual std::string_view name() const = 0;
  [[nodiscard]] virtual std::string attributes() const = 0;
  [[nodiscard]] virtual Types infer(const Types& inputs) const = 0;
  virtual void evaluate(const Evaluation& evaluation) const = 0;
  /// A multiply-add counts as two.
  [[nodiscard]] virtual int64_t flops(const Types& inputs, const Types& outputs) const = 0;
  [[nodiscard]] virtual bool reads_frame() const = 0;

  /// Allocates the outputs and evaluates into them.
  [[nodiscard]] std::vector<Tensor> apply(std::span<const Tensor> inputs, const Frame& frame = {}) const;

  /// Null unless this is an Op.
  template <Primitive Op>
  [[nodiscard]] const Op* as() const;
};

template <Primitive Op>
class OperatorOf final : public Operator {
 public:
  explicit OperatorOf(Op op) : op_(std::move(op)) {}

  [[nodiscard]] const Op& get() const { return op_; }
  [[nodiscard]] std::string_view name() const override { return op_.name(); }
  [[nodiscard]] std::string attributes() const override { return op_.attributes(); }
  [[nodiscard]] Types infer(const Types& inputs) const override { return op_.infer(inputs); }
  void evaluate(const Evaluation& evaluation) const override { op_.evaluate(evaluation); }
  [[nodiscard]] int64_t flops(const Types& inputs, const Types& outputs) const override {
    if constexpr (requires { op_.flops(inputs, outputs); }) {
      return op_.flops(inputs, outputs);
    } else {
      return 0;
    }
  }
  [[nodiscard]] bool reads_frame() const override {
    return requires { Op::kReadsFrame; };
  }

 private:
  Op op_;
};

template <Primitive Op>
const Op* Operator::as() const {
  return typeid(*this) == typeid(OperatorOf<Op>) ? &static_cast<const OperatorOf<Op>*>(this)->get() : nullptr;
}

template <Primitive Op>
std::shared_ptr<const Operator> make_operator(Op op) {
  return std::make_shared<const OperatorOf<Op>>(std::move(op));
}

}  // namespace tercel
