#include "base/fail.hpp"
#include "base/files.hpp"
#include "command.hpp"
#include "convert_heads.hpp"
#include "engine/engine_state.hpp"
#include "formats/onnx/onnx.hpp"
#include "model_options.hpp"
#include "output.hpp"
#include "tercel/detector.hpp"

namespace tercel::cli {
namespace {

class Convert final : public Command {
 public:
  Usage usage() override {
    return {"convert", "Write a model as standard ONNX",
            "  tercel convert yolov4.cfg -o yolov4.onnx --shape 1x3x416x416\n"
            "  tercel convert yolov4.cfg -o yolov4.onnx --nms --threshold 0.3\n"
            "  tercel convert pilot.h5 -o pilot.onnx",
            model_.around(
                {{"-o,--output", &output_, "The .onnx file to write", "FILE", true},
                 {"--decode", &decode_, "End a detector in all its boxes and their scores"},
                 {"--nms", &nms_, "End a detector in its detections: x1, y1, x2, y2, score, class"},
                 {.names = "--threshold",
                  .target = &threshold_,
                  .help = "With --nms, as for detect",
                  .value = "T",
                  .most = 1},
                 {.names = "--iou", .target = &iou_, .help = "With --nms, as for detect", .value = "T", .most = 1}})};
  }

  void run() override {
    if (extension_of(output_) != ".onnx") throw UsageError("--output: an ONNX file's name ends in .onnx");
    protect_inputs({output_}, {model_.path()});
    Model model = model_.load().original.state().model();
    std::erase_if(model.metadata, [](const auto& entry) {
      return entry.first.starts_with("tercel.tuning.") || entry.first == "tercel.precision";
    });
    within(model_.path(), [&] {
      if (nms_) {
        model = with_nms(model, static_cast<float>(threshold_), static_cast<float>(iou_));
      } else if (decode_) {
        model = with_decoding(model);
      }
    });
    write_onnx(output_, model);

    report::Table outputs{"outputs", {"name", "type", "shape"}};
    for (const TensorInfo& output : model.body.outputs) {
      outputs.rows.push_back({output.name, std::string(name_of(output.type)), to_string(output.shape)});
    }
    print({.figures = {{"file", output_}}, .tables = {outputs}}, json);
  }

 private:
  ModelOptions model_;
  std::string output_;
  bool decode_ = false;
  bool nms_ = false;
  double threshold_ = Detector::kDefaultThreshold;
  double iou_ = Detector::kDefaultIou;
};

}  // namespace

std::unique_ptr<Command> convert_command() { return std::make_unique<Convert>(); }

}  // namespace tercel::cli
