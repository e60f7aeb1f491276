#include "model_options.hpp"

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "engine/engine_state.hpp"
#include "media/baseline.hpp"

namespace tercel::cli {
namespace {

namespace fs = std::filesystem;

std::pair<std::string, Shape> parse_shape(const std::string& text) {
  const size_t equals = text.rfind('=');
  const bool named = equals != std::string::npos;
  Shape shape;
  for (const std::string_view size : split(std::string_view(text).substr(named ? equals + 1 : 0), "xX,[] ")) {
    if (size.size() > 9 || size.find_first_not_of("0123456789") != std::string_view::npos) {
      throw UsageError(fmt::format("--shape: `{}` is not like 1x3x640x640 or images=1x3x640x640", text));
    }
    shape.push_back(static_cast<int64_t>(parse_number(size)));
  }
  return {named ? text.substr(0, equals) : "", shape};
}

}  // namespace

bool LoadedModel::is_classifier() const { return tasks::is_classifier(original.state().model()); }

tasks::ClassifierRecipe LoadedModel::classifier_recipe() const {
  return within(path, [&] { return tasks::classifier_recipe(original.state().model()); });
}

tasks::DetectorRecipe LoadedModel::detector_recipe() const {
  return within(path, [&] { return tasks::detector_recipe(original.state().model()); });
}

std::vector<Option> ModelOptions::around(std::vector<Option> own, bool task_settings) {
  own.insert(own.begin(), {"MODEL", &path_, "A .onnx, Darknet .cfg, Keras .h5 or .keras, or .tercel file", "", true});
  own.insert(
      own.end(),
      {{"--device", &options_.device, "cpu, cuda, fpga, fpga-sim, fpga-model, reference, or opencv as a baseline",
        "NAME"},
       {"--precision", &options_.precision,
        "fp32, half, int8, or an emulated float such as e5m2; by default fp32, but int8 on an FPGA", "NAME"},
       {"--calibration", &calibration_, "For int8: a folder of typical images or .npy inputs", "DIR"},
       {.names = "--threads",
        .target = &options_.threads,
        .help = "CPU threads; by default all",
        .value = "N",
        .most = 1024},
       {"--tune", &options_.tune, "Choose kernels by timing them"},
       {"--shape", &shapes_, "The shape of an input, as [NAME=]1x3x640x640; may be repeated", "SHAPE"},
       {"--weights", &weights_, "Darknet weights; by default those beside the .cfg", "FILE"},
       {"--set", &assignments_, "A setting of the importer, the task or the device; may be repeated", "KEY=VALUE"}});
  if (!task_settings) return own;

  const auto setting = [&](const std::string& key, std::string help, std::string value) {
    own.push_back({"--" + key, &settings_[key], std::move(help), std::move(value)});
  };
  own.push_back({"--labels", &labels_, "The classes' names, one per line; by default MODEL's .names file", "FILE"});
  setting("family", "darknet, yolox, yolov5 (v6, v7), yolov8 (v9, 11), yolov10 (26), rtdetr or detr", "NAME");
  setting("task", "detect, segment, pose or obb", "NAME");
  setting("keypoints", "A pose model's keypoints and their fields, as 17x3", "NxM");
  setting("anchors", "Widths and heights for raw YOLOv5 and v7 heads, as 10,13,16,30,...", "LIST");
  setting("columns", "The outputs of a model with NMS inside, as batch,x1,y1,x2,y2,class,score", "LIST");
  setting("classes-per-box", "best or all; by default as in the family's own predictor", "WHICH");
  setting("max-detections", "The most objects in a frame; by default 1000", "N");
  setting("fit", "How a frame fills the input: stretch, letterbox, top-left or crop", "HOW");
  setting("colour", "The input's channel order: rgb or bgr", "ORDER");
  setting("mean", "Subtracted from the levels, which run from 0 to 255; one number or three", "LIST");
  setting("std", "What the levels are then divided by", "LIST");
  return own;
}

void ModelOptions::prefer(const std::string& key, const std::string& value) {
  if (settings_[key].empty()) settings_[key] = value;
}

std::vector<std::string> ModelOptions::labels() const {
  if (!labels_.empty()) return read_lines(labels_);
  const fs::path beside = fs::path(path_).replace_extension(".names");
  return fs::exists(beside) ? read_lines(beside) : std::vector<std::string>();
}

fs::path ModelOptions::darknet_weights() const {
  if (!weights_.empty() || extension_of(path_) != ".cfg") return weights_;
  return fs::path(path_).replace_extension(".weights");
}

BuildOptions ModelOptions::build_options() const {
  BuildOptions options = options_;
  options.weights = weights_;
  options.calibration = calibration_;
  for (const std::string& shape : shapes_) options.shapes.insert(parse_shape(shape));
  for (const auto& [key, value] : settings_) {
    if (!value.empty()) options.settings[key] = value;
  }
  for (const std::string& assignment : assignments_) {
    const size_t equals = assignment.find('=');
    if (equals == std::string::npos) throw UsageError(fmt::format("--set: `{}` is not KEY=VALUE", assignment));
    options.settings[assignment.substr(0, equals)] = assignment.substr(equals + 1);
  }
  if (const std::vector<std::string> names = labels(); !names.empty()) options.settings["labels"] = join(names, "\n");
  return options;
}

ModelOptions ModelOptions::variant(const std::string& device, const std::string& precision,
                                   const std::string& path) const {
  ModelOptions other = *this;
  other.options_.device = device;
  other.options_.precision = precision;
  if (precision != "int8") other.calibration_.clear();
  // A layer's own format is part of the precision.
  std::erase_if(other.assignments_, [](const std::string& assignment) { return assignment.starts_with("format."); });
  if (!path.empty()) other.path_ = path, other.weights_.clear();
  return other;
}

LoadedModel ModelOptions::load() const {
  BuildOptions options = build_options();
  const bool baseline = options.device == "opencv";
  require(!baseline || options.precision.empty() || options.precision == "fp32", "--device opencv runs only in fp32");
  if (baseline) options.device = "cpu";
  const Engine engine = Engine::build(path_, options);
  return {baseline ? media::opencv_baseline(engine, path_, darknet_weights(), options.threads) : engine, engine, path_};
}

}  // namespace tercel::cli
