#include "convert_heads.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/fail.hpp"
#include "base/log.hpp"
#include "base/numbers.hpp"
#include "base/text.hpp"
#include "engine/engine_state.hpp"
#include "formats/model_builder.hpp"
#include "tasks/detector_recipe.hpp"

namespace tercel::cli {
namespace {

/// The nodes added here mean the same in every opset from this one on.
constexpr int kOldestOpset = 11;

int opset_of(const Model& model) {
  const auto standard =
      std::ranges::find_if(model.body.nodes, [](const Model::Node& node) { return !node.type.contains('.'); });
  const int opset = standard == model.body.nodes.end() ? ModelBuilder::kOpset : standard->opset;
  require(opset >= kOldestOpset, "decoding needs opset {} or later, and the model has {}; export it again",
          kOldestOpset, opset);
  return opset;
}

/// The model, ending in the recipe's tables with their shapes.
Model with_tables(const Model& detector, const tasks::DetectorRecipe& recipe) {
  require(recipe.task == tasks::Task::Detect,
          "only plain detectors can be decoded inside, not masks, keypoints or angles");
  require(recipe.boxes.selection.overlap != Overlap::None, "the model needs no NMS; convert it as it is");
  Model model = detector;
  const int opset = opset_of(model);
  model.body.inputs.front() = recipe.input.tensor;

  // `detect` will add an ending of its own to the exported model, so this one's names must change.
  const auto renamed = [&](const std::string& name) {
    const bool of_model = std::ranges::count(detector.body.outputs, name, &TensorInfo::name) > 0;
    return of_model || name.empty() ? name : "export/" + name;
  };
  for (const auto& [name, tensor] : recipe.ending.constants) model.body.constants.emplace(renamed(name), tensor);
  for (Model::Node node : recipe.ending.nodes) {
    node.opset = opset;
    node.name = renamed(node.name);
    std::ranges::transform(node.inputs, node.inputs.begin(), renamed);
    std::ranges::transform(node.outputs, node.outputs.begin(), renamed);
    model.body.nodes.push_back(std::move(node));
  }
  model.body.outputs.clear();
  for (const std::string& table : recipe.tables)
    model.body.outputs.push_back({.name = renamed(table), .ranked = false});
  return Engine::State(std::move(model), {.device = "reference"}).model();
}

/// One head's table of [anchors,rows,columns,fields]. HeadCoding has the formulas.
struct Head {
  ModelBuilder& build;
  const TensorInfo& table;
  const HeadCoding& coding;

  std::string fields(int first, int count, bool logits) const {
    const std::string part = build.slice(table.name, 3, first, first + count);
    return logits ? build.add("Sigmoid", {part}) : part;
  }

  std::string cells() const {
    std::vector<float> cells;
    for (int64_t row = 0; row < table.shape[1]; ++row) {
      for (int64_t column = 0; column < table.shape[2]; ++column) {
        cells.insert(cells.end(), {static_cast<float>(column), static_cast<float>(row)});
      }
    }
    return build.constant(make_tensor({1, table.shape[1], table.shape[2], 2}, cells), "cells");
  }

  std::string anchors() const {
    std::vector<float> sizes;
    for (int64_t anchor = 0; anchor < table.shape[0]; ++anchor) {
      sizes.insert(sizes.end(), {coding.anchor_width[anchor], coding.anchor_height[anchor]});
    }
    return build.constant(make_tensor({table.shape[0], 1, 1, 2}, sizes), "anchors");
  }

  std::string boxes() const {
    const std::string stride = build.constant(make_tensor<float>({2}, {coding.stride_x, coding.stride_y}), "stride");
    const bool exponential = coding.coding == BoxCoding::GridExp;
    std::string position = fields(coding.box_column, 2, coding.box_logits);
    std::string size = fields(coding.box_column + 2, 2, coding.box_logits && !exponential);
    if (exponential || coding.coding == BoxCoding::GridSquared) {
      position = build.add("Add", {build.affine(position, coding.scale_xy, (1 - coding.scale_xy) / 2), cells()});
      size = exponential ? build.add("Exp", {size}) : build.affine(build.add("Mul", {size, size}), 4);
      size = build.add("Mul", {size, anchors()});
    } else {
      size = build.add("Mul", {size, stride});
    }
    position = build.add("Mul", {position, stride});
    std::vector<std::string> corners{position, size};
    if (coding.coding != BoxCoding::Corners) {
      const std::string half = build.affine(size, 0.5F);
      corners = {build.add("Sub", {position, half}), build.add("Add", {position, half})};
    }
    return build.reshape(build.concat(corners, 3), {1, -1, 4});
  }

  /// With zeros for any of the model's `classes` that this head lacks.
  std::string scores(int classes) const {
    std::string scores = fields(coding.score_column, coding.classes, coding.class_squash == Squash::Sigmoid);
    if (coding.class_squash == Squash::Softmax) scores = build.add("Softmax", {scores}, {{"axis", int64_t{3}}});
    if (coding.objectness_column >= 0) {
      scores = build.add("Mul", {scores, fields(coding.objectness_column, 1, coding.objectness_logits)});
    }
    scores = build.reshape(scores, {1, -1, coding.classes});
    return classes == coding.classes ? scores : build.pad(scores, {0, 0, 0, 0, 0, classes - coding.classes});
  }
};

Model decoded(const Model& detector, const tasks::DetectorRecipe& recipe) {
  Model model = with_tables(detector, recipe);
  const std::vector<TensorInfo> tables = std::exchange(model.body.outputs, {});
  const int classes = std::ranges::max(recipe.boxes.heads, {}, &HeadCoding::classes).classes;
  ModelBuilder build(model.body, opset_of(model));
  build.begin_layer("decode");
  std::vector<std::string> boxes;
  std::vector<std::string> scores;
  int64_t count = 0;
  for (size_t index = 0; index < tables.size(); ++index) {
    require(tables[index].shape.size() == 4, "the shape of its heads is not known; give its inputs' with --shape");
    const Head head{build, tables[index], recipe.boxes.heads[index]};
    boxes.push_back(head.boxes());
    scores.push_back(head.scores(classes));
    count += element_count(head.table.shape) / head.table.shape.back();
  }
  build.output(build.concat(boxes, 1), {.name = "boxes", .shape = {1, count, 4}});
  build.output(build.concat(scores, 1), {.name = "scores", .shape = {1, count, classes}});
  return model;
}

/// Zeroes each box's scores but for the first of its top classes.
std::string keep_best_class(ModelBuilder& build, const TensorInfo& scores) {
  std::vector<int64_t> classes(scores.shape.back());
  std::iota(classes.begin(), classes.end(), 0);
  const std::string best = build.add("ArgMax", {scores.name}, {{"axis", int64_t{2}}});
  return build.add("Where", {build.add("Equal", {best, build.integers(classes)}), scores.name, build.scalar(0)});
}

}  // namespace

Model with_decoding(const Model& detector) { return decoded(detector, tasks::detector_recipe(detector)); }

Model with_nms(const Model& detector, float threshold, float iou) {
  const tasks::DetectorRecipe recipe = tasks::detector_recipe(detector);
  Model model = decoded(detector, recipe);
  if (recipe.boxes.selection.overlap == Overlap::DistanceIou) {
    log::warning("the model asks for DIoU in NMS, and ONNX has only IoU, which drops a few more close boxes");
  }
  const std::vector<TensorInfo> outputs = std::exchange(model.body.outputs, {});
  const std::string& boxes = outputs[0].name;
  ModelBuilder build(model.body, opset_of(model));
  build.begin_layer("nms");
  const std::string scores = build.transpose(
      recipe.boxes.heads.front().best_class_only ? keep_best_class(build, outputs[1]) : outputs[1].name, {0, 2, 1});
  const auto one = [&](float value) { return build.constant(make_tensor<float>({1}, {value})); };
  const std::string kept =  // Rows of batch, class and box.
      build.add("NonMaxSuppression",
                {boxes, scores, build.integers({recipe.max_detections}), one(iou), one(threshold)});

  const std::string kept_scores = build.add("GatherND", {scores, kept});
  const std::string kept_boxes = build.add("GatherND", {build.reshape(boxes, {-1, 4}), build.slice(kept, 1, 2, 3)});
  const std::string kept_classes =
      build.add("Cast", {build.slice(kept, 1, 1, 2)}, {{"to", to_onnx_type(DataType::Float32)}});
  const std::string rows = build.concat({kept_boxes, build.reshape(kept_scores, {0, 1}), kept_classes}, 1);
  const std::string order = build.add_with_outputs(2, "TopK", {kept_scores, build.add("Shape", {kept_scores})}).back();
  build.output(build.add("Gather", {rows, build.slice(order, 0, 0, recipe.max_detections)}),
               {.name = "detections", .shape = {kOpenDimension, 6}});

  // What `detect` can no longer see in the outputs.
  model.metadata["tercel.columns"] = "x1,y1,x2,y2,score,class";
  constexpr std::array kFamilies{"darknet", "yolox", "yolov5", "yolov8", "yolov10", "rtdetr", "detr"};
  const tasks::Family family = tasks::family_of(tasks::with_image_size(detector, recipe.input.conversion.canvas.width));
  model.metadata["tercel.family"] = kFamilies.at(static_cast<size_t>(family));
  model.metadata["tercel.labels"] = join(recipe.labels, "\n");
  return model;
}

}  // namespace tercel::cli
