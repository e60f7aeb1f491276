#include <algorithm>
#include <array>

#include "base/fail.hpp"
#include "emulate/emulation.hpp"
#include "ops/conv.hpp"
#include "ops/expr.hpp"
#include "ops/matmul.hpp"
#include "ops/movement.hpp"
#include "ops/rounded_matmul.hpp"
#include "ops/views.hpp"
#include "runtime/lowering.hpp"

namespace tercel {
namespace {

/// One layer's arithmetic.
class Layer {
 public:
  Layer(const Emulation& emulation, const FloatFormat& format, const std::string& name)
      : operands_(format),
        accumulator_(emulation.accumulator.value_or(format)),
        rounding_(emulation.rounding),
        seed_(scramble(emulation.seed)) {
    require(!accumulator_ || (accumulator_->exponent_bits >= format.exponent_bits &&
                              accumulator_->fraction_bits >= format.fraction_bits),
            "the accumulator is narrower than the operands of {}", name);
    for (const char letter : name) seed_ = scramble(seed_ + static_cast<uint8_t>(letter));
  }

  Expr compute(Graph& graph, const Node& node) {
    Values operands;
    for (const Value* input : node.inputs) operands.push_back(rounded({graph, input}));
    if (!accumulator_) return {graph, graph.add_node(node.op, operands).front()};
    const Shape& shape = node.output()->shape;
    const Expr a(graph, operands[0]);
    const Expr b(graph, operands[1]);
    if (const auto* conv = node.as<Conv>()) return convolve(*conv, a, b, {graph, operands[2]}, shape);
    return multiply(as_batch(a, shape), as_batch(b, shape)).reshape(shape);
  }

 private:
  RoundedMatMul op(const FloatFormat& format) { return {format, rounding_, seed_ = scramble(seed_ + 1)}; }

  /// 1 * x, rounded.
  Expr rounded(const Expr& x) {
    return x.scalar(1).with_rank(3).apply(op(operands_), x.reshape({1, 1, x->size()})).reshape(x.shape());
  }

  /// [B, rows, columns], with the batch broadcast to that of `result`.
  static Expr as_batch(const Expr& x, Shape result) {
    std::copy(x.shape().end() - 2, x.shape().end(), result.end() - 2);
    const Expr all = x.broadcast(result);
    return all.reshape({all->size() / (x.dim(-2) * x.dim(-1)), x.dim(-2), x.dim(-1)});
  }

  /// Kernels are vectorised along the columns, so a result with few of them is computed transposed.
  Expr multiply(const Expr& a, const Expr& b) {
    if (b.dim(2) >= std::min<int64_t>(a.dim(1), 64)) return a.apply(op(*accumulator_), b);
    return b.move_axis(2, 1).apply(op(*accumulator_), a.move_axis(2, 1)).move_axis(2, 1);
  }

  /// filters × patches. The terms are ordered by tap, then by channel, and the last is the bias times one.
  Expr convolve(const Conv& conv, const Expr& input, const Expr& weights, const Expr& bias, const Shape& output) {
    Expr x = input;
    for (size_t axis = 2; axis < x.rank(); ++axis)
      x = x.pad(axis, conv.window[axis - 2].pad_before, conv.window[axis - 2].pad_after);
    Shape grouped = x.shape();
    grouped[0] *= conv.groups;
    grouped[1] /= conv.groups;
    x = x.reshape(grouped);

    Slice tap{Shape(x.rank(), 0), Shape(x.rank(), 1), output};
    std::copy_n(grouped.begin(), 2, tap.shape.begin());
    std::vector<Expr> terms;
    for_each_index(sizes_of(conv.window), [&](const auto& index) {
      for (size_t axis = 0; axis < index.size(); ++axis) {
        tap.starts[axis + 2] = index[axis] * conv.window[axis].dilation;
        tap.steps[axis + 2] = conv.window[axis].stride;
      }
      terms.push_back(x.apply(tap));
    });
    const int64_t depth = std::ssize(terms) * grouped[1];
    tap.shape[1] = 1;
    terms.push_back(x.scalar(1).broadcast(tap.shape));
    const Expr patches = concat(terms, 1).reshape({grouped[0], depth + 1, element_count(tap.shape) / grouped[0]});

    const int64_t filters = output[1] / conv.groups;
    const Expr rows = concat({weights.move_axis(1, weights.rank() - 1).reshape({conv.groups, filters, depth}),
                              bias.reshape({conv.groups, filters, 1})},
                             2);
    return multiply(as_batch(rows.unsqueeze(0), {output[0], conv.groups, filters, depth + 1}), patches).reshape(output);
  }

  FloatFormat operands_;
  Emulation::Format accumulator_;
  Rounding rounding_;
  uint32_t seed_;
};

}  // namespace

std::string_view emulated_kind(const Node& node) {
  const bool multiplies =
      node.as<Conv>() != nullptr || node.as<ConvTranspose>() != nullptr || node.as<MatMul>() != nullptr;
  return multiplies && node.output()->type == DataType::Float32 && node.inputs[0]->size() > 0 ? node.op->name() : "";
}

void emulate(Graph& graph, const Emulation& emulation) {
  // Formats are settled first, because a layer keeps its name but not its kind when it is lowered.
  std::map<std::string, FloatFormat> formats;
  for (const Node* node : graph.nodes()) {
    const std::string_view kind = emulated_kind(*node);
    auto exception = emulation.exceptions.find(node->name);
    if (exception == emulation.exceptions.end()) exception = emulation.exceptions.find(kind);
    const Emulation::Format& format = exception != emulation.exceptions.end() ? exception->second : emulation.format;
    if (!kind.empty() && format) formats[node->name] = *format;
  }
  // That gives a dense layer its bias.
  rewrite(graph, std::array{lowering::matmul_as_conv(), lowering::transposed_conv_as_conv()});

  const size_t first_new = graph.node_count();
  const auto emulate_node = [&](Graph& edited, const Node& node) -> Patch {
    if (node.id >= first_new || emulated_kind(node).empty() || !formats.contains(node.name)) return {};
    require(node.as<ConvTranspose>() == nullptr,
            "{}: only undilated two-dimensional transposed convolutions with constant "
            "weights can be emulated; set its format to fp32",
            node.name);
    return replace(node, Layer(emulation, formats[node.name], node.name).compute(edited, node));
  };
  rewrite(graph, std::array{Rule{"emulate", emulate_node}});
}

}  // namespace tercel
