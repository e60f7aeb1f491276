#include <numbers>

#include "base/fail.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "command.hpp"
#include "drawings.hpp"
#include "each_frame.hpp"
#include "model_options.hpp"
#include "output.hpp"
#include "tasks/detector_recipe.hpp"
#include "tercel/detector.hpp"
#include "tile_options.hpp"

namespace tercel::cli {
namespace {

/// COCO's run lengths: down each column of the whole image in turn, starting with the pixels beside the object.
std::string run_lengths(const Mask& mask, int width, int height) {
  std::string counts;
  int64_t run_start = 0;
  uint8_t value = 0;
  const auto see = [&](int64_t position, uint8_t next) {
    if (next == value) return;
    counts += std::to_string(position - run_start) + ',';
    run_start = position;
    value = next;
  };
  const int64_t end = int64_t{width} * height;
  for (int x = 0; x < mask.width; ++x) {
    const int64_t top = int64_t{mask.left + x} * height + mask.top;
    for (int y = 0; y < mask.height; ++y) see(top + y, mask.pixels[ptrdiff_t{y} * mask.width + x]);
    const bool next_column_adjoins = mask.height == height && x + 1 < mask.width;
    if (!next_column_adjoins && top + mask.height < end) see(top + mask.height, 0);
  }
  return counts + std::to_string(end - run_start);
}

std::string as_json(const Detection& found, tasks::Task task, const media::Image& image) {
  const Rect& box = found.box;
  std::string text =
      fmt::format(R"({{"class":{},"label":{},"score":{},"box":[{},{},{},{}])", found.class_id,
                  report::json_string(found.label), found.score, box.left, box.top, box.width, box.height);
  if (task == tasks::Task::Oriented) text += fmt::format(R"(,"angle":{})", found.angle);
  if (task == tasks::Task::Pose) {
    std::vector<std::string> points;
    for (const auto& [x, y, score] : found.keypoints) points.push_back(fmt::format("[{},{},{}]", x, y, score));
    text += fmt::format(R"(,"keypoints":[{}])", join(points, ","));
  }
  if (task == tasks::Task::Segment) {
    text += fmt::format(R"(,"mask":{{"size":[{},{}],"counts":[{}]}})", image.height(), image.width(),
                        run_lengths(found.mask, image.width(), image.height()));
  }
  return text + '}';
}

std::string as_text(const Detection& found, tasks::Task task) {
  const Rect& box = found.box;
  std::string text = fmt::format("{:.3f}  {:<14} {:.0f}x{:.0f} at {:.0f},{:.0f}", found.score,
                                 report::to_text(std::string(found.label)), box.width, box.height, box.left, box.top);
  if (task == tasks::Task::Oriented) text += fmt::format(", turned {:.0f}°", found.angle * 180 / std::numbers::pi);
  return text;
}

class Detect final : public Command {
 public:
  Usage usage() override {
    return {"detect", "Find objects in images, video or a camera",
            "  tercel detect yolov4.cfg street.jpg -o boxes.jpg\n"
            "  tercel detect yolo11n.onnx photos --threshold 0.5 --json\n"
            "  tercel detect yolox_s.onnx 0 --device cuda --precision half -o camera.mp4",
            model_.around(tiles_.after(
                {inputs_option(inputs_),
                 {"--threshold", &threshold_, "Give the objects that score above this", "T", false, {}, 0, 1},
                 {"--iou", &iou_, "Of two boxes that overlap by more, keep the better", "T", false, {}, 0, 1},
                 {"-o,--output", &output_, "Draw the results into this image, video or folder", "OUT"}}))};
  }

  void run() override {
    const std::vector<media::Source> sources = media::list_sources(inputs_);
    Drawings drawings(sources, output_);
    tiles_.apply(model_);
    const LoadedModel model = model_.load();
    const tasks::DetectorRecipe recipe = model.detector_recipe();
    Detector detector(model.engine, recipe);

    bool warned = false;
    const bool all_read = for_each_frame(sources, [&](media::Frame& frame) {
      const auto detections =
          detector.infer(frame.image.view(), static_cast<float>(threshold_), static_cast<float>(iou_));
      if (std::ssize(detections) == recipe.max_detections && !std::exchange(warned, true)) {
        log::warning("{}: only the best {} objects are given; --max-detections sets that limit",
                     sources[frame.source].name, detections.size());
      }
      std::vector<std::string> items;
      for (const Detection& found : detections) {
        items.push_back(json ? as_json(found, recipe.task, frame.image) : as_text(found, recipe.task));
      }
      print(describe_frame(sources[frame.source], frame, json, "detections", items));
      drawings.add(frame, detections);
    });
    drawings.finish();
    if (!all_read) throw ReportedFailure();
  }

 private:
  ModelOptions model_;
  TileOptions tiles_;
  std::vector<std::string> inputs_;
  double threshold_ = Detector::kDefaultThreshold;
  double iou_ = Detector::kDefaultIou;
  std::string output_;
};

}  // namespace

std::unique_ptr<Command> detect_command() { return std::make_unique<Detect>(); }

}  // namespace tercel::cli
