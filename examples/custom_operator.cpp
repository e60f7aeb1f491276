// Adds an operator that Tercel lacks, com.example.Gamma, and runs a model that uses it on a ramp from 0 to 1.
//
//   custom_operator MODEL.onnx

#include <algorithm>
#include <cmath>
#include <iostream>
#include <tercel/custom_operator.hpp>
#include <tercel/tercel.hpp>

namespace {

std::vector<tercel::TensorInfo> infer(std::span<const tercel::TensorInfo> inputs,
                                      const tercel::Attributes& attributes) {
  const auto gamma = attributes.find("gamma");
  if (inputs.size() != 1 || inputs[0].type != tercel::DataType::Float32 || gamma == attributes.end() ||
      gamma->second.type() != tercel::DataType::Float32 || gamma->second.size() != 1) {
    throw tercel::Error("Gamma takes one float32 tensor, and a real number as the attribute gamma");
  }
  return {inputs[0]};
}

void run_cpu(std::span<const tercel::Tensor> inputs, std::span<tercel::Tensor> outputs,
             const tercel::Attributes& attributes) {
  const float gamma = *attributes.at("gamma").data<float>();
  std::ranges::transform(std::span(inputs[0].data<float>(), inputs[0].size()), outputs[0].data<float>(),
                         [gamma](float level) { return std::pow(level, gamma); });
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw tercel::Error("usage: custom_operator MODEL.onnx");
  tercel::register_operator("com.example.Gamma", {.infer = infer, .run_cpu = run_cpu});
  const auto engine = tercel::Engine::build(argv[1]);

  tercel::Tensor ramp(tercel::DataType::Float32, engine.inputs().at(0).shape);
  for (int64_t i = 0; i < ramp.size(); ++i)
    ramp.data<float>()[i] = static_cast<float>(i) / static_cast<float>(ramp.size() - 1);
  const tercel::Tensor output = engine.run({ramp}).at(0);
  for (const float value : std::span(output.data<float>(), output.size())) std::cout << value << '\n';
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
