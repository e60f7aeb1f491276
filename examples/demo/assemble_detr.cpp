// Builds DETR (Carion et al., "End-to-End Object Detection with Transformers", 2020) with a ResNet-50 backbone from
// its published weights, and writes it as ONNX.

#include <array>
#include <cmath>
#include <cstdio>
#include <numbers>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "formats/model_builder.hpp"
#include "formats/onnx/onnx.hpp"
#include "safetensors.hpp"

namespace tercel::demo {
namespace {

using Value = std::string;

constexpr int64_t kStride = 32;
constexpr int64_t kWidth = 256;  // Of a token.
constexpr int64_t kHeads = 8;
constexpr int64_t kQueries = 100;
constexpr int64_t kClasses = 92;
constexpr int kLayers = 6;

/// For each cell, sines and cosines of its row and then of its column, at wavelengths from 1 to 10,000 images.
Tensor position_codes(int64_t rows, int64_t columns) {
  constexpr int kPerAxis = kWidth / 2;
  Tensor codes(DataType::Float32, {rows * columns, kWidth});
  auto* code = codes.data<float>();
  for (int64_t cell = 0; cell < rows * columns; ++cell) {
    for (const auto& [place, extent] : {std::pair(cell / columns, rows), std::pair(cell % columns, columns)}) {
      const double turn = 2 * std::numbers::pi * static_cast<double>(place + 1) / static_cast<double>(extent);
      for (int index = 0; index < kPerAxis; index += 2) {
        const double angle = turn / std::pow(1e4, static_cast<double>(index) / kPerAxis);
        *code++ = static_cast<float>(std::sin(angle));
        *code++ = static_cast<float>(std::cos(angle));
      }
    }
  }
  return codes;
}

class Detr {
 public:
  Detr(Model::Body& body, std::map<std::string, Tensor> weights) : build_(body), weights_(std::move(weights)) {}

  void assemble(int64_t height, int64_t width) {
    const Value image = build_.input({.name = "pixel_values", .shape = {1, 3, height, width}});
    const Value features = build_.add(
        "Conv", {resnet(image), weight("model.input_projection.weight"), weight("model.input_projection.bias")},
        {{"kernel_shape", Shape(2, 1)}});
    const Value positions = build_.constant(position_codes(height / kStride, width / kStride));
    const Value memory = encode(build_.transpose(build_.reshape(features, {kWidth, -1}), {1, 0}), positions);
    const Value objects = decode(memory, positions);

    const Value logits = linear(objects, "class_labels_classifier");
    const Value hidden = relu(linear(relu(linear(objects, "bbox_predictor.layers.0")), "bbox_predictor.layers.1"));
    const Value boxes = build_.add("Sigmoid", {linear(hidden, "bbox_predictor.layers.2")});
    build_.output(build_.reshape(logits, {1, kQueries, kClasses}),
                  {.name = "logits", .shape = {1, kQueries, kClasses}});
    build_.output(build_.reshape(boxes, {1, kQueries, 4}), {.name = "pred_boxes", .shape = {1, kQueries, 4}});
  }

 private:
  Value weight(const std::string& name) {
    require(weights_.contains(name), "the weights lack {}", name);
    build_.begin_layer(name.substr(0, name.rfind('.')));
    return build_.constant(weights_.at(name), name.substr(name.rfind('.') + 1));
  }
  Value sum(const Value& a, const Value& b) { return build_.add("Add", {a, b}); }
  Value relu(const Value& x) { return build_.add("Relu", {x}); }

  Value conv_norm(const Value& x, const std::string& conv, const std::string& norm, int64_t size, int64_t stride = 1) {
    const Value y =
        build_.add("Conv", {x, weight(conv + ".weight")},
                   {{"kernel_shape", Shape(2, size)}, {"strides", Shape(2, stride)}, {"pads", Shape(4, size / 2)}});
    return build_.add("BatchNormalization", {y, weight(norm + ".weight"), weight(norm + ".bias"),
                                             weight(norm + ".running_mean"), weight(norm + ".running_var")});
  }

  Value bottleneck(const Value& x, const std::string& name, int64_t stride, bool projects) {
    Value y = relu(conv_norm(x, name + "conv1", name + "bn1", 1));
    y = relu(conv_norm(y, name + "conv2", name + "bn2", 3, stride));
    y = conv_norm(y, name + "conv3", name + "bn3", 1);
    return relu(sum(y, projects ? conv_norm(x, name + "downsample.0", name + "downsample.1", 1, stride) : x));
  }

  Value resnet(const Value& image) {
    const std::string root = "model.backbone.conv_encoder.model.";
    Value x = relu(conv_norm(image, root + "conv1", root + "bn1", 7, 2));
    x = build_.add("MaxPool", {x}, {{"kernel_shape", Shape(2, 3)}, {"strides", Shape(2, 2)}, {"pads", Shape(4, 1)}});
    constexpr std::array kBlocks{3, 4, 6, 3};
    for (size_t stage = 0; stage < kBlocks.size(); ++stage) {
      for (int block = 0; block < kBlocks[stage]; ++block) {
        x = bottleneck(x, fmt::format("{}layer{}.{}.", root, stage + 1, block), stage > 0 && block == 0 ? 2 : 1,
                       block == 0);
      }
    }
    return x;
  }

  Value linear(const Value& x, const std::string& name) {
    return build_.add("Gemm", {x, weight(name + ".weight"), weight(name + ".bias")}, {{"transB", int64_t{1}}});
  }

  Value normalise(const Value& x, const std::string& name) {
    return build_.add("LayerNormalization", {x, weight(name + ".weight"), weight(name + ".bias")});
  }

  /// norm(x + softmax(q k' / sqrt(d)) v), for each head. The query is x at its `positions`.
  Value attend(const Value& x, const Value& positions, const Value& keys, const Value& values,
               const std::string& name) {
    constexpr int64_t kDepth = kWidth / kHeads;
    const auto heads = [&](const Value& tokens, const Shape& order) {
      return build_.transpose(build_.reshape(tokens, {-1, kHeads, kDepth}), order);
    };
    const Value q =
        heads(build_.affine(linear(sum(x, positions), name + ".q_proj"), 1 / std::sqrt(float{kDepth})), {1, 0, 2});
    const Value k = heads(linear(keys, name + ".k_proj"), {1, 2, 0});
    const Value v = heads(linear(values, name + ".v_proj"), {1, 0, 2});
    const Value mixed = build_.add("MatMul", {build_.add("Softmax", {build_.add("MatMul", {q, k})}), v});
    const Value joined = build_.reshape(build_.transpose(mixed, {1, 0, 2}), {-1, kWidth});
    return normalise(sum(x, linear(joined, name + ".out_proj")), name + "_layer_norm");
  }

  Value feed_forward(const Value& x, const std::string& layer) {
    return normalise(sum(x, linear(relu(linear(x, layer + "fc1")), layer + "fc2")), layer + "final_layer_norm");
  }

  Value encode(Value x, const Value& positions) {
    for (int index = 0; index < kLayers; ++index) {
      const std::string layer = fmt::format("model.encoder.layers.{}.", index);
      x = feed_forward(attend(x, positions, sum(x, positions), x, layer + "self_attn"), layer);
    }
    return x;
  }

  Value decode(const Value& memory, const Value& positions) {
    const Value queries = weight("model.query_position_embeddings.weight");
    const Value keys = sum(memory, positions);
    Value x = build_.constant(Tensor(DataType::Float32, {kQueries, kWidth}));
    for (int index = 0; index < kLayers; ++index) {
      const std::string layer = fmt::format("model.decoder.layers.{}.", index);
      x = attend(x, queries, sum(x, queries), x, layer + "self_attn");
      x = feed_forward(attend(x, queries, keys, memory, layer + "encoder_attn"), layer);
    }
    return normalise(x, "model.decoder.layernorm");
  }

  ModelBuilder build_;
  std::map<std::string, Tensor> weights_;
};

int64_t parse_side(const char* text) {
  const double side = parse_number(text);
  require(side > 0 && side <= 4096 && std::fmod(side, kStride) == 0, "{} is not a multiple of {} up to 4096", text,
          kStride);
  return static_cast<int64_t>(side);
}

}  // namespace
}  // namespace tercel::demo

int main(int count, char** arguments) {
  using namespace tercel;
  try {
    require(count == 5, "usage: assemble_detr model.safetensors HEIGHT WIDTH detr.onnx");
    Model model;
    demo::Detr(model.body, demo::read_safetensors(arguments[1]))
        .assemble(demo::parse_side(arguments[2]), demo::parse_side(arguments[3]));
    write_onnx(arguments[4], model);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
