// The input is the JSON of a model. The containers around it are parsed by HDF5 and libzip.

#include "formats/keras/layer_kinds.hpp"
#include "target.hpp"

using namespace tercel;

namespace {

/// Arrays of the ranks that each layer expects, so that its translation is reached.
void invent_weights(keras::Layer& layer) {
  const int64_t width = layer.type == "LSTM" ? 4 : layer.type == "GRU" ? 3 : 1;
  const auto [learnt, fixed] = count_weights(layer);
  for (size_t index = 0; index < learnt + fixed; ++index) {
    const bool is_kernel = index < kind_of(layer)->kernels;
    Shape shape(is_kernel ? layer.dimensions + 1 : 0, 1);
    if (layer.dimensions > 0 && is_kernel) shape.front() = 3;
    if (layer.type == "PReLU") shape = {1, 1};
    if (!is_kernel && layer.flag("reset_after")) shape = {2};
    shape.push_back(width);
    layer.weights.emplace_back(DataType::Float32, shape);
  }
  for (keras::Layer& child : layer.children) invent_weights(child);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  return fuzz::attempt(data, size, [](const FileBytes& file) {
    keras::Layer model = keras::parse_config(file.text());
    prepare(model, {});
    invent_weights(model);
    fuzz::check(translate(model, {}));
  });
}
