#include "media/baseline.hpp"

#include <algorithm>
#include <mutex>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "engine/engine_state.hpp"
#include "media/opencv.hpp"

namespace tercel::media {
namespace {

/// A whole network as one operator, which no back end has a kernel for.
struct InOpenCv {
  std::shared_ptr<OpenCvNetwork> network;
  Types outputs;
  std::shared_ptr<std::mutex> in_use = std::make_shared<std::mutex>();

  static std::string_view name() { return "OpenCV"; }
  static std::string attributes() { return ""; }
  [[nodiscard]] Types infer(const Types& /*inputs*/) const { return outputs; }

  void evaluate(const Evaluation& evaluation) const {
    const std::lock_guard lock(*in_use);
    const std::vector<Tensor> results = network->run(evaluation.inputs);
    require(results.size() == outputs.size(), "OpenCV gave {} outputs, not {}", results.size(), outputs.size());
    for (size_t index = 0; index < results.size(); ++index) {
      const Tensor result = results[index].reshaped(outputs[index].shape);
      std::copy_n(result.data(), result.byte_size(), evaluation.outputs[index].data());
    }
  }
};

std::vector<std::string> names_of(const std::vector<TensorInfo>& tensors) {
  std::vector<std::string> names;
  for (const auto& [name, type, shape, ranked] : tensors) {
    require(type == DataType::Float32, "--device opencv takes only float32, and {} is {}", name, name_of(type));
    require(ranked && std::ranges::count(shape, kOpenDimension) == 0,
            "--device opencv needs fixed shapes, and {} is {}; --shape may settle it", name, to_string(shape));
    names.push_back(name);
  }
  return names;
}

}  // namespace

Engine opencv_baseline(const Engine& original, const std::filesystem::path& model,
                       const std::filesystem::path& darknet_weights, int threads) {
  require(extension_of(model) == ".onnx" || extension_of(model) == ".cfg", "--device opencv reads only .onnx and .cfg");
  const OpenCvModel source{model, darknet_weights, names_of(original.inputs()), names_of(original.outputs()), threads};
  InOpenCv whole{within(model.string(), [&] { return opencv().load_network(source); })};
  for (const TensorInfo& output : original.outputs()) whole.outputs.push_back({output.type, output.shape});

  Model stand_in{.body = {original.inputs(), original.outputs()}};
  stand_in.body.nodes.push_back(
      {.name = "network", .inputs = source.inputs, .outputs = source.outputs, .primitive = make_operator(whole)});
  // Tercel's waiting threads would take the cores from OpenCV's.
  return make_engine(std::move(stand_in), {.threads = 1});
}

}  // namespace tercel::media
