#include <algorithm>
#include <limits>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "formats/keras/translator.hpp"
#include "formats/transposed.hpp"

namespace tercel::keras {
namespace {

std::string reversed(ModelBuilder& builder, const std::string& x, int64_t axis) {
  return builder.add("Slice", {x, builder.integers({-1}), builder.integers({std::numeric_limits<int64_t>::min()}),
                               builder.integers({axis}), builder.integers({-1})});
}

/// `source` has a block of rows for each gate; the result has them in `order`.
void copy_gates(const Tensor& source, const Integers& order, float* target) {
  const int64_t block = source.size() / std::ssize(order);
  for (const int64_t gate : order) target = std::copy_n(source.data<float>() + gate * block, block, target);
}

/// Keras's [in][gates * units] as ONNX's [1][gates * units][in].
Tensor gate_matrix(const Tensor& kernel, const Integers& order) {
  Tensor matrix(DataType::Float32, {1, kernel.shape()[1], kernel.shape()[0]});
  copy_gates(transposed(kernel, {1, 0}), order, matrix.data<float>());
  return matrix;
}

/// ONNX has a bias for the input and one for the state. Keras has the second only in a GRU with reset_after.
Tensor gate_biases(const Layer& layer, const Integers& order, int64_t width) {
  const bool both = layer.flag("reset_after");
  const Tensor& bias = weight_of(layer, 2, both ? 2 : 1);
  require(bias.size() == (both ? 2 : 1) * width, "its bias is {}", to_string(bias.shape()));
  if (both) return bias.reshaped({1, 2 * width});
  Tensor biases(DataType::Float32, {1, 2 * width});
  copy_gates(bias, order, biases.data<float>());
  return biases;
}

void set_activations(const Translator& to, const std::vector<std::string>& functions,
                     ModelBuilder::Attributes& attributes) {
  std::vector<std::string> names;
  std::vector<float> alphas;
  std::vector<float> betas;
  for (const std::string& function : functions) {
    if (function == "hard_sigmoid" || function == "linear") {
      const bool linear = function == "linear";
      names.emplace_back(linear ? "Affine" : "HardSigmoid");
      alphas.push_back(linear ? 1 : hard_slope(to.dialect));
      betas.push_back(linear ? 0 : 0.5F);
    } else {
      require(function == "tanh" || function == "sigmoid" || function == "relu", "the activation '{}' is not supported",
              function);
      names.push_back(function);
      names.back().front() -= 'a' - 'A';
    }
  }
  attributes["activations"] = names;
  if (!alphas.empty()) attributes.insert({{"activation_alpha", alphas}, {"activation_beta", betas}});
}

}  // namespace

Values recurrent(Translator& to, const Layer& layer, const Values& operands) {
  require(operands.size() == 1, "an initial state or a mask is not supported");
  require(operands.front().rank == 3, "its input has {} dimensions", operands.front().rank);
  require(!layer.texts.contains("inner_activation"), "Keras 1's recurrent layers are not supported");
  for (const char* option : {"stateful", "time_major"})
    require(!layer.flag(option), "the option {} is not supported", option);

  // Keras orders an LSTM's gates input, forget, cell, output; ONNX has input, output, forget, cell.
  const bool lstm = layer.type == "LSTM";
  const bool gru = layer.type == "GRU";
  const Integers order = lstm ? Integers{0, 3, 1, 2} : gru ? Integers{0, 1, 2} : Integers{0};
  const Tensor& kernel = weight_of(layer, 0, 2);
  const Tensor& state_kernel = weight_of(layer, 1, 2);
  const int64_t units = state_kernel.shape()[0];
  const int64_t width = units * std::ssize(order);
  require(kernel.shape()[1] == width && state_kernel.shape()[1] == width, "its {} and {} kernels do not match",
          to_string(kernel.shape()), to_string(state_kernel.shape()));

  ModelBuilder::Attributes attributes{{"hidden_size", units}};
  std::vector<std::string> functions(lstm ? 2 : 1, layer.text("activation", "tanh"));
  if (lstm || gru) functions.insert(functions.begin(), layer.text("recurrent_activation", "sigmoid"));
  set_activations(to, functions, attributes);
  if (gru) attributes["linear_before_reset"] = int64_t{layer.flag("reset_after")};

  ModelBuilder& builder = to.builder;
  std::string steps = builder.transpose(to.plain(operands.front()).name, {1, 0, 2});
  if (layer.flag("go_backwards")) steps = reversed(builder, steps, 0);
  std::vector<std::string> inputs{
      steps, to.weight(layer, "kernel", [&] { return gate_matrix(kernel, order); }),
      to.weight(layer, "recurrent_kernel", [&] { return gate_matrix(state_kernel, order); })};
  if (layer.flag("use_bias", true))
    inputs.push_back(to.weight(layer, "bias", [&] { return gate_biases(layer, order, width); }));
  const auto outputs = builder.add_with_outputs(lstm ? 3 : 2, lstm || gru ? layer.type : "RNN", inputs, attributes);

  const auto state = [&](size_t index) { return Value{builder.reshape(outputs[index], {-1, units}), 2}; };
  Values results{layer.flag("return_sequences")
                     ? Value{builder.transpose(builder.reshape(outputs[0], {0, -1, units}), {1, 0, 2}), 3}
                     : state(1)};
  for (size_t index = 1; layer.flag("return_state") && index < outputs.size(); ++index) results.push_back(state(index));
  return results;
}

Value bidirectional(Translator& to, const Layer& layer, const Value& x) {
  Values halves;
  for (const Layer& direction : layer.children) {
    require(!direction.flag("return_state"), "the option return_state is not supported");
    halves.push_back(to.apply(direction, {x}).front());
  }
  if (layer.children.back().flag("return_sequences")) halves.back().name = reversed(to.builder, halves.back().name, 1);
  const std::string mode = layer.text("merge_mode", "None");
  if (mode == "concat") return concatenate(to, {}, halves).front();
  require(mode == "sum" || mode == "mul" || mode == "ave", "the merge_mode {} is not supported", mode);
  return merge(to, {.type = mode == "sum" ? "Add" : mode == "mul" ? "Multiply" : "Average"}, halves).front();
}

/// Folds time into the batch around the wrapped layer.
Value time_distributed(Translator& to, const Layer& layer, const Value& input) {
  require(input.rank >= 3, "its input has {} dimensions", input.rank);
  ModelBuilder& builder = to.builder;
  const auto shape_part = [&](const std::string& x, int64_t start, int64_t end) {
    return builder.add("Shape", {x}, {{"start", start}, {"end", end}});
  };
  const std::string x = to.plain(input).name;
  const std::string folded =
      builder.add("Reshape", {x, builder.concat({builder.integers({-1}), shape_part(x, 2, limits::kRank)}, 0)});
  const Value y = to.plain(to.apply(layer.children.back(), {{folded, input.rank - 1}}).front());
  return {
      builder.add("Reshape", {y.name, builder.concat({shape_part(x, 0, 2), shape_part(y.name, 1, limits::kRank)}, 0)}),
      y.rank + 1};
}

}  // namespace tercel::keras
