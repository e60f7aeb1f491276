#include "tasks/detector_recipe.hpp"

#include "base/fail.hpp"
#include "engine/engine_state.hpp"
#include "model/settings.hpp"
#include "tasks/heads.hpp"

namespace tercel::tasks {
namespace {

constexpr int64_t kDetectorSide = 640;
constexpr float kMostDetections = 30'000;
/// An object has about this many candidates before suppression.
constexpr int kCandidatesPerObject = 10;

Preprocessing preprocessing_of(const Model& model, Family family) {
  constexpr float kYoloGrey = 114;
  switch (family) {
    case Family::Darknet:
      return {.fit = darknet_letterboxes(model) ? Fit::CentreTruncated : Fit::Stretch, .fill = 127.5F};
    case Family::Yolox:
      return {.fit = Fit::TopLeft, .order = ChannelOrder::Bgr, .fill = kYoloGrey, .deviation = {1, 1, 1}};
    case Family::RtDetr: return {};
    case Family::Detr: return kImageNet;
    default: return {.fit = Fit::Centre, .fill = kYoloGrey};
  }
}

void add_heads(Heads& heads, Family family) {
  if (const std::vector<std::string> columns = stated_columns(heads.model); !columns.empty()) {
    return add_named_columns(heads, columns);
  }
  require(family == Family::Yolov10 || !heads.ancestry.uses("NonMaxSuppression"),
          "the model has NMS inside, and the meaning of its columns is unclear; name them, as in --columns "
          "batch,x1,y1,x2,y2,class,score");
  switch (family) {
    case Family::Darknet: return add_darknet_heads(heads);
    case Family::Yolox: return add_yolox_heads(heads);
    case Family::Yolov5: return add_yolov5_heads(heads);
    case Family::Yolov8: return add_yolov8_head(heads);
    case Family::Yolov10: return add_finished_rows(heads, family);
    case Family::RtDetr:
    case Family::Detr:
      return heads.model.body.outputs.size() == 1 ? add_finished_rows(heads, family) : add_query_head(heads, family);
  }
}

Tiling tiling_of(const Model& model) {
  constexpr int kLeastTile = 32;
  const Tiling tiling{static_cast<int>(number_setting(model, "tile", 0, 0, 1e6F)),
                      number_setting(model, "tile-overlap", Tiling().overlap, 0.05F, 0.75F)};
  require(tiling.size == 0 || tiling.size >= kLeastTile, "tile: give a size of {} pixels or more, or 0 for no tiles",
          kLeastTile);
  return tiling;
}

}  // namespace

bool Heads::ends_in_scores(const std::string& value) const {
  const Model::Node* joined = ancestry.source(value);
  return joined != nullptr && joined->type == "Concat" && joined->inputs.size() == 2 &&
         ancestry.made_by(joined->inputs[1], "Sigmoid");
}

std::string Heads::as_float(const TensorInfo& output) {
  if (output.type == DataType::Float32) return output.name;
  return build.add("Cast", {output.name}, {{"to", to_onnx_type(DataType::Float32)}});
}

void Heads::add(std::string table, const HeadCoding& coding) {
  recipe.tables.push_back(std::move(table));
  recipe.boxes.heads.push_back(coding);
}

int64_t Heads::extra_columns() {
  if (recipe.task == Task::Detect) return 0;
  if (recipe.task == Task::Oriented) return 1;
  if (recipe.task == Task::Segment) {
    const std::vector<TensorInfo>& outputs = model.body.outputs;
    require(outputs.size() == 2 && outputs[1].shape.size() == 4 && outputs[1].shape[1] > 0,
            "a segmentation model has the masks' prototypes as its second output, and this one does not");
    return outputs[1].shape[1];
  }
  const std::vector<float> shape =
      numbers_in("keypoints", setting(model, "keypoints").value_or(metadata(model, "kpt_shape").value_or("")));
  require(shape.size() == 2 && shape[0] >= 1 && shape[0] < 1e6 && (shape[1] == 2 || shape[1] == 3),
          "give the number of keypoints and of their fields (2 or 3), as in --keypoints 17x3");
  recipe.keypoint_size = static_cast<int64_t>(shape[1]);
  return static_cast<int64_t>(shape[0]) * recipe.keypoint_size;
}

void Heads::keep_extras(const std::string& table, int64_t columns) {
  if (recipe.task == Task::Detect) return;
  recipe.ending.outputs.push_back({.name = build.slice(table, 3, columns - extra_columns(), columns), .ranked = false});
  if (recipe.task == Task::Segment)
    recipe.ending.outputs.push_back({.name = as_float(model.body.outputs[1]), .ranked = false});
}

DetectorRecipe detector_recipe(const Model& open_model) {
  const std::optional<Task> task = stated_task(open_model);
  const Model model = with_image_size(open_model, kDetectorSide);
  const Family family = family_of(model);

  DetectorRecipe recipe{.task = task.value_or(Task::Detect),
                        .input = image_input(model, preprocessing_of(model, family))};
  Heads heads{model, Ancestry(model.body), recipe, ModelBuilder(recipe.ending)};
  heads.build.begin_layer("tercel.boxes");
  add_heads(heads, family);
  require(recipe.task == Task::Detect || !recipe.ending.outputs.empty(),
          "masks, keypoints and angles are read only from Ultralytics' exports");

  // By default, do as each family's own predictor does.
  bool best_only = family != Family::Darknet && family != Family::Yolox && family != Family::RtDetr;
  if (const auto choice = setting(model, "classes-per-box")) {
    best_only = choose("classes-per-box", *choice, {"best", "all"}) == 0;
  }
  for (HeadCoding& head : recipe.boxes.heads) head.best_class_only = best_only;

  BoxSelection& selection = recipe.boxes.selection;
  selection.canvas = heads.canvas();
  selection.capacity = static_cast<int>(number_setting(model, "max-detections", 1000, 1, kMostDetections));
  recipe.max_detections = selection.capacity;
  recipe.tiling = tiling_of(model);
  if (recipe.task == Task::Oriented) {
    selection.clip_to_frame = false;
    recipe.suppress_oriented = std::exchange(selection.overlap, Overlap::None) != Overlap::None;
    if (recipe.suppress_oriented) selection.capacity *= kCandidatesPerObject;
  }
  return recipe;
}

std::shared_ptr<const Program> detector_program(const Engine& engine, const DetectorRecipe& recipe) {
  return engine.state().task("detect", [&] {
    const std::vector<std::string> results{"tercel.found", "tercel.count"};
    Model::Body ending = recipe.ending;
    ending.nodes.push_back(
        {.name = "boxes", .inputs = recipe.tables, .outputs = results, .primitive = make_operator(recipe.boxes)});
    ending.outputs.insert(ending.outputs.begin(), {{.name = results[0], .ranked = false},
                                                   {.name = results[1], .type = DataType::Int32, .shape = {1}}});
    return wrap(recipe.input, engine.state().model().body, ending);
  });
}

}  // namespace tercel::tasks
