#include "tasks/family.hpp"

#include <algorithm>
#include <array>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "model/settings.hpp"
#include "tasks/ancestry.hpp"
#include "tasks/image_input.hpp"

namespace tercel::tasks {
namespace {

constexpr int64_t kYolov5Anchors = 3;

bool has_output(const Model& model, std::string_view name) {
  return std::ranges::any_of(model.body.outputs, [&](const TensorInfo& output) { return output.name == name; });
}

/// YOLOX opens with a Focus stem, which takes the image apart before any convolution.
bool has_focus_stem(const Model& model) {
  const std::string& image = model.body.inputs.front().name;
  return std::ranges::any_of(model.body.nodes, [&](const Model::Node& node) {
    const bool rearranges = node.type == "Slice" || node.type == "SpaceToDepth" || node.type == "Reshape";
    return rearranges && !node.inputs.empty() && node.inputs.front() == image;
  });
}

std::optional<Family> from_metadata(const Model& model) {
  if (setting(model, "darknet")) return Family::Darknet;
  if (!metadata(model, "task") || !metadata(model, "names")) return std::nullopt;

  // The rest are Ultralytics' exports.
  const auto mentions = [&](std::string_view key, std::string_view word) {
    return metadata(model, key).value_or("").contains(word);
  };
  if (mentions("head", "RTDETR") || Ancestry(model.body).uses("GridSample")) return Family::RtDetr;
  if (mentions("end2end", "True") || mentions("args", "'nms': True")) return Family::Yolov10;
  return std::nullopt;
}

/// Outputs of one row or column per cell of the grids.
std::optional<Family> from_grids(const Model& model, const Ancestry::Tail& tail) {
  const Shape& shape = model.body.outputs.front().shape;
  if (shape.size() == 5 && shape[1] == kYolov5Anchors) return Family::Yolov5;
  if (shape.size() != 3) return std::nullopt;

  std::vector<Family> fitting;
  if (!strides_for(model, shape[2]).empty()) fitting.push_back(Family::Yolov8);
  if (shape[1] % kYolov5Anchors == 0 && !strides_for(model, shape[1] / kYolov5Anchors).empty()) {
    fitting.push_back(Family::Yolov5);
  }
  // YOLOv6 and others have YOLOX's shape, but decode without an exponential.
  const bool computes = tail.operators.contains("Mul") || tail.operators.contains("Add");
  if (!strides_for(model, shape[1]).empty() && (!computes || tail.operators.contains("Exp"))) {
    fitting.push_back(Family::Yolox);
  }
  return fitting.size() == 1 ? std::optional(fitting.front()) : std::nullopt;
}

std::optional<Family> from_graph(const Model& model) {
  const Ancestry ancestry(model.body);
  const TensorInfo& output = model.body.outputs.front();
  const Ancestry::Tail tail = ancestry.tail_of(output.name);

  if (has_output(model, "pred_boxes") || model.body.inputs.back().name == "orig_target_sizes") {
    if (ancestry.uses("GridSample")) return ancestry.uses("TopK") ? std::optional(Family::RtDetr) : std::nullopt;
    // DETR's descendants, whose scores are sigmoids, have 300 queries or more.
    return output.shape.size() == 3 && output.shape[1] == 100 ? std::optional(Family::Detr) : std::nullopt;
  }
  if (ancestry.uses("NonMaxSuppression")) {
    // The families differ in how they decode a box's size.
    if (tail.operators.contains("Exp")) return has_focus_stem(model) ? std::optional(Family::Yolox) : std::nullopt;
    return tail.operators.contains("Pow") ? std::optional(Family::Yolov5) : std::nullopt;
  }
  if (tail.operators.contains("TopK")) {
    const bool rows = output.shape.size() == 3 && (output.shape[2] == 6 || metadata(model, "task"));
    return rows && !ancestry.uses("GridSample") ? std::optional(Family::Yolov10) : std::nullopt;
  }
  return from_grids(model, tail);
}

std::string describe_outputs(const Model& model) {
  std::vector<std::string> outputs;
  for (const TensorInfo& output : model.body.outputs) outputs.push_back(output.name + " " + to_string(output.shape));
  return join(outputs, ", ");
}

}  // namespace

Family family_of(const Model& model) {
  const std::vector<std::string_view> names{"darknet", "yolox", "yolov5", "yolov8", "yolov10", "rtdetr", "detr"};
  require(!model.body.outputs.empty(), "the model has no output");
  if (const std::optional<std::string> name = setting(model, "family")) {
    if (name == "yolov6" || name == "yolov7") return Family::Yolov5;
    if (name == "yolov9" || name == "yolo11") return Family::Yolov8;
    if (name == "yolo26") return Family::Yolov10;
    return static_cast<Family>(choose("family", *name, names));
  }
  if (const std::optional<Family> family = from_metadata(model)) return *family;
  if (const std::optional<Family> family = from_graph(model)) return *family;
  fail("cannot tell the detector's family from its outputs ({}); if it is one of {}, name it with --family",
       describe_outputs(model), join(names, ", "));
}

std::optional<Task> stated_task(const Model& model) {
  std::optional<std::string> name = setting(model, "task");
  if (!name) name = metadata(model, "task");
  if (!name) return std::nullopt;
  require(name != "classify", "this model is a classifier; use `tercel classify`");
  return static_cast<Task>(choose("task", *name, {"detect", "segment", "pose", "obb"}));
}

std::vector<int> strides_for(const Model& model, int64_t cells) {
  const Canvas canvas = image_input(model, {}).conversion.canvas;
  const std::array<std::vector<int>, 4> pyramids{{{8, 16, 32}, {8, 16, 32, 64}, {4, 8, 16, 32}, {16, 32}}};
  for (const std::vector<int>& strides : pyramids) {
    int64_t total = 0;
    for (const int stride : strides) total += int64_t{ceil_div(canvas.width, stride)} * ceil_div(canvas.height, stride);
    if (total == cells) return strides;
  }
  return {};
}

std::vector<std::string> stated_columns(const Model& model) {
  const TensorInfo& output = model.body.outputs.front();
  std::string list = setting(model, "columns").value_or("");
  if (list.empty() && output.name == "batchno_classid_score_x1y1x2y2") list = "batch,class,score,x1,y1,x2,y2";
  if (list.empty() && output.name == "batchno_classid_score_y1x1y2x2") list = "batch,class,score,y1,x1,y2,x2";
  if (list.empty() && output.name == "labels" && model.body.inputs.back().name == "orig_target_sizes") {
    list = "class,x1,y1,x2,y2,score";
  }
  if (list.empty() && output.shape.size() == 2 && output.shape[1] == 7) {
    // YOLOv7's exporter joins the batch number, the boxes (whose corners come from a matrix product), the class and the
    // score.
    const Ancestry ancestry(model.body);
    const Model::Node* joined = ancestry.source(output.name);
    if (joined != nullptr && joined->type == "Concat" && joined->inputs.size() == 4 &&
        ancestry.tail_of(joined->inputs[1]).operators.contains("MatMul") &&
        ancestry.tail_of(joined->inputs[2]).operators.contains("ArgMax")) {
      list = "batch,x1,y1,x2,y2,class,score";
    }
  }
  const std::vector<std::string_view> names = split(list, ", ");
  return {names.begin(), names.end()};
}

}  // namespace tercel::tasks
