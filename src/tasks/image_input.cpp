#include "tasks/image_input.hpp"

#include <algorithm>
#include <ranges>

#include "base/fail.hpp"
#include "base/log.hpp"
#include "engine/engine_state.hpp"
#include "formats/model_builder.hpp"
#include "model/settings.hpp"
#include "ops/image_to_tensor.hpp"

namespace tercel::tasks {
namespace {

bool counts_channels(int64_t dimension) { return dimension == 1 || dimension == 3 || dimension == kOpenDimension; }

/// Which dimensions of the model's first input are what.
struct ImageAxes {
  size_t channels = 1;
  size_t height = 2;
  size_t width = 3;
};

ImageAxes image_axes(const Model& model) {
  require(!model.body.inputs.empty(), "the model has no input");
  const auto& [name, type, shape, ranked] = model.body.inputs.front();
  require(ranked, "the model does not state the shape of its input {}; give it with --shape", name);
  require(shape.size() == 4 && (counts_channels(shape[1]) || counts_channels(shape[3])),
          "the model's input {} is {}, which is not an image of 1 or 3 channels; `tercel run` takes any tensor", name,
          to_string(shape));
  const bool last = !counts_channels(shape[1]) || (shape[1] == kOpenDimension && (shape[3] == 1 || shape[3] == 3));
  return last ? ImageAxes{3, 1, 2} : ImageAxes{};
}

void override_levels(const Model& model, std::string_view key, std::array<float, 3>& levels) {
  const std::optional<std::string> text = setting(model, key);
  if (!text) return;
  const std::vector<float> numbers = numbers_in(key, *text);
  require(numbers.size() == 1 || numbers.size() == 3, "{} takes one number or three, not `{}`", key, *text);
  for (size_t channel = 0; channel < 3; ++channel) levels[channel] = numbers[channel % numbers.size()];
}

Preprocessing with_settings(const Model& model, Preprocessing steps) {
  if (const auto fit = setting(model, "fit")) {
    constexpr std::array kFits{Fit::Stretch, Fit::Centre, Fit::TopLeft, Fit::CentreCrop};
    steps.fit = kFits.at(choose("fit", *fit, {"stretch", "letterbox", "top-left", "crop"}));
  }
  if (const auto colour = setting(model, "colour")) {
    steps.order = choose("colour order", *colour, {"rgb", "bgr"}) == 0 ? ChannelOrder::Rgb : ChannelOrder::Bgr;
  }
  steps.fill = number_setting(model, "fill", steps.fill, 0, 255);
  steps.crop_fraction = number_setting(model, "crop", steps.crop_fraction, 0.1F, 1);
  override_levels(model, "mean", steps.mean);
  override_levels(model, "std", steps.deviation);
  require(std::ranges::min(steps.deviation) > 0, "std must be above zero");
  return steps;
}

}  // namespace

Model with_image_size(const Model& model, int64_t usual_side) {
  const ImageAxes axes = image_axes(model);
  Shape shape = model.body.inputs.front().shape;
  require(shape[0] == 1 || shape[0] == kOpenDimension,
          "the model takes {} images at a time; export it with a batch of 1, or an open one", shape[0]);
  if (std::ranges::find(shape, kOpenDimension) == shape.end()) return model;

  std::vector<float> size = numbers_in("imgsz", metadata(model, "imgsz").value_or(""));
  if (size.size() != 2) size.assign(2, static_cast<float>(usual_side));
  Shape usual(4, 1);
  usual[axes.channels] = 3;
  usual[axes.height] = static_cast<int64_t>(size[0]);
  usual[axes.width] = static_cast<int64_t>(size[1]);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == kOpenDimension) shape[axis] = usual[axis];
  }
  if (std::ranges::contains(model.body.inputs.front().shape | std::views::drop(1), kOpenDimension))
    log::info("the model's input shape is open; using {} (--shape sets another)", to_string(shape));

  BuildOptions options{.device = "reference", .shapes = {{model.body.inputs.front().name, shape}}};
  // Any further input, such as DETR's pixel mask, is per image or per pixel.
  for (const TensorInfo& other : std::span(model.body.inputs).subspan(1)) {
    Shape& settled = options.shapes[other.name] = other.shape;
    for (size_t axis = 0; axis < settled.size(); ++axis) {
      if (settled[axis] == kOpenDimension) settled[axis] = axis == 0 ? 1 : shape[axis == 1 ? axes.height : axes.width];
    }
  }
  return Engine::State(model, options).model();
}

ImageInput image_input(const Model& model, const Preprocessing& usual) {
  const ImageAxes axes = image_axes(model);
  const TensorInfo& tensor = model.body.inputs.front();
  const Preprocessing steps = with_settings(model, usual);
  ImageConversion conversion{.canvas = {static_cast<int>(tensor.shape[axes.width]),
                                        static_cast<int>(tensor.shape[axes.height]), steps.fit, steps.crop_fraction},
                             .order = tensor.shape[axes.channels] == 1 ? ChannelOrder::Grey : steps.order,
                             .fill = steps.fill};
  // A model that takes bytes normalises them itself.
  for (size_t channel = 0; channel < 3 && tensor.type != DataType::UInt8; ++channel) {
    conversion.scale[channel] = 1 / steps.deviation[channel];
    conversion.offset[channel] = -steps.mean[channel] / steps.deviation[channel];
  }
  return {tensor, axes.channels == 3, conversion};
}

Model::Body wrap(const ImageInput& input, Model::Body network, const Model::Body& ending) {
  Model::Body whole{.outputs = ending.outputs, .constants = std::move(network.constants)};
  whole.constants.insert(ending.constants.begin(), ending.constants.end());
  for (const TensorInfo& other : std::span(network.inputs).subspan(1)) {
    require(whole.constants.contains(other.name), "the model needs the input {} besides the image", other.name);
  }

  ModelBuilder build(whole);
  build.begin_layer("tercel.frame");
  std::string image = "tercel.frame";
  whole.nodes.push_back(
      {.name = "image", .outputs = {image}, .primitive = make_operator(ImageToTensor{input.conversion})});
  if (input.channels_last) image = build.add("Transpose", {image}, {{"perm", Shape{0, 2, 3, 1}}});
  if (input.tensor.type == DataType::UInt8) image = build.add("Round", {image});
  build.add("Cast", {image}, {{"to", to_onnx_type(input.tensor.type)}});
  whole.nodes.back().outputs = {input.tensor.name};

  whole.nodes.insert(whole.nodes.end(), network.nodes.begin(), network.nodes.end());
  whole.nodes.insert(whole.nodes.end(), ending.nodes.begin(), ending.nodes.end());
  return whole;
}

Frame frame_of(ImageView image, float threshold, float iou) {
  if (image.pixels == nullptr || image.width <= 0 || image.height <= 0) fail("the frame is empty");
  const ptrdiff_t row_bytes = ptrdiff_t{image.width} * bytes_per_pixel(image.format);
  if (image.stride == 0) image.stride = row_bytes;
  if (image.stride < row_bytes) fail("the frame's stride is {} bytes, but a row has {}", image.stride, row_bytes);
  if (is_yuv(image.format) && image.width % 2 != 0)
    fail("an NV12 or YUYV frame has an even width, not {}", image.width);
  if (image.format == PixelFormat::Nv12 && image.chroma == nullptr)
    image.chroma = image.pixels + image.height * image.stride;
  return {image, threshold, iou};
}

}  // namespace tercel::tasks
