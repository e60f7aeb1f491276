#include "quantise/qdq.hpp"

#include <algorithm>
#include <map>

#include "base/numbers.hpp"
#include "formats/model_builder.hpp"
#include "formats/transposed.hpp"

namespace tercel::quantise {
namespace {

constexpr int kFirstOpsetWithAxes = 13;

/// Writes the quantisation nodes into a body, whose own nodes then follow one at a time.
class Writer {
 public:
  explicit Writer(Model::Body& body, int opset) : build_(body, std::max(opset, kFirstOpsetWithAxes)) {}

  /// Gives a node its quantised input, weights and bias.
  void rewire(Model::Node& node, const Layer& layer, const IntegerLayer& integers) {
    build_.begin_layer(name_of(node));
    node.inputs[0] = on_grid(node.inputs[0], integers.grid, layer.dense);
    node.inputs[1] = weights(layer, integers);
    if (integers.bias.empty()) return;
    node.inputs.resize(3);
    node.inputs[2] = build_.constant(make_tensor({layer.filters()}, integers.bias), "bias");
  }

  const std::string& on_grid(const std::string& x, const Grid& whole, bool dense = false) {
    std::string& result = dequantised_[{x, dense}];
    if (!result.empty()) return result;
    const Grid grid = dense ? whole.part(0, 1) : whole;
    const Shape shape = dense ? Shape() : Shape{grid.channels()};
    const std::string steps = build_.constant(make_tensor(shape, grid.steps), "steps");
    const std::string zeros = build_.constant(make_tensor(shape, grid.zeros, DataType::UInt8), "zeros");
    return result = build_.add("DequantizeLinear", {build_.add("QuantizeLinear", {x, steps, zeros}), steps, zeros});
  }

 private:
  std::string weights(const Layer& layer, const IntegerLayer& integers) {
    Tensor levels = layer.dense ? integers.levels.reshaped({layer.filters(), layer.terms()}) : integers.levels;
    if (layer.transposed) levels = transposed(levels, {1, 0});
    const std::string scaled =
        build_.add("DequantizeLinear",
                   {build_.constant(levels, "levels"),
                    build_.constant(make_tensor({layer.filters()}, integers.steps), "filter_steps")},
                   {{"axis", int64_t{layer.transposed ? 1 : 0}}});

    // The input's steps, as the weights meet them.
    const int64_t groups = layer.conv.groups;
    const int64_t depth = layer.weights.shape()[1];
    const int64_t rows = groups == 1 ? 1 : layer.filters();
    Grid met;
    for (int64_t row = 0; row < rows; ++row)
      met.append(integers.grid.part(row * groups / rows * depth, layer.dense ? 1 : depth));
    return build_.add("Div",
                      {scaled, build_.constant(make_tensor(layer.dense ? Shape() : Shape{rows, depth, 1, 1}, met.steps),
                                               "input_steps")});
  }

  ModelBuilder build_;
  std::map<std::pair<std::string, bool>, std::string> dequantised_;
};

}  // namespace

Model::Body with_qdq(const Model::Body& body, const Network& network, std::span<const IntegerLayer> integers,
                     std::span<const Grid> residuals, const std::vector<bool>& chosen) {
  std::map<size_t, size_t> layer_at;
  std::map<std::string, const Grid*> grid_of;
  for (size_t i = 0; i < residuals.size(); ++i) grid_of[network.residuals[i].name] = &residuals[i];
  for (size_t i = 0; i < chosen.size(); ++i) {
    if (!chosen[i]) continue;
    layer_at[network.layers[i].node] = i;
    if (!network.layers[i].dense) grid_of[body.nodes[network.layers[i].node].inputs[0]] = &integers[i].grid;
  }
  Model::Body result = body;
  Writer writer(result, body.nodes[network.layers.front().node].opset);
  result.nodes.clear();
  for (size_t index = 0; index < body.nodes.size(); ++index) {
    Model::Node node = body.nodes[index];
    if (const auto found = layer_at.find(index); found != layer_at.end()) {
      writer.rewire(node, network.layers[found->second], integers[found->second]);
    }
    for (std::string& input : node.inputs) {
      const auto grid = node.type == "Add" ? grid_of.find(input) : grid_of.end();
      if (grid != grid_of.end()) input = writer.on_grid(input, *grid->second);
    }
    result.nodes.push_back(std::move(node));
  }
  std::vector<std::string> outputs;
  for (const TensorInfo& output : body.outputs) outputs.push_back(output.name);
  result = ending_in(std::move(result), outputs);
  result.outputs = body.outputs;
  return result;
}

}  // namespace tercel::quantise
