#include "scoring.hpp"

#include "base/fail.hpp"
#include "base/log.hpp"
#include "data/tub.hpp"
#include "driving.hpp"
#include "engine/engine_state.hpp"
#include "eval/evaluate.hpp"
#include "eval/pilot_score.hpp"
#include "flow/recipe.hpp"
#include "flow/score.hpp"
#include "output.hpp"

namespace tercel::cli {

std::vector<Option> Scoring::before(std::vector<Option> own, bool dataset_required) {
  own.insert(
      own.begin(),
      {{"DATASET", &path_, "COCO JSON; YOLO labels (a folder, list or .data); IDX; class folders; a tub; or flow pairs",
        "", dataset_required},
       {"--images", &images_, "The folder of a COCO file's images, if it is not beside the file", "DIR"},
       {"--limit", &limit_, "Use only this many images, spread evenly over the data set", "N"},
       {"--threshold", &threshold_, "Score the objects above this", "T", false, {}, 0, 1},
       {"--iou", &iou_, "For NMS, as in detect", "T", false, {}, 0, 1},
       {"--at", &working_threshold_, "The threshold for F1, its counts and the confusion", "T", false, {}, 0, 1}});
  return tiles_.after(std::move(own));
}

void Scoring::prepare(ModelOptions& model, std::vector<std::filesystem::path> outputs) {
  model.prefer("classes-per-box", "all");
  if (data::is_tub(path_)) model.prefer("task", "pilot");
  tiles_.apply(model);
  outputs_ = std::move(outputs);
  protect_inputs(outputs_, {model.path(), path_});
}

void Scoring::read_dataset(std::vector<std::string> labels, bool needs_images) {
  dataset_ = eval::read_dataset(path_, {std::move(labels), images_, needs_images});
  protect_inputs(outputs_, {dataset_->file});
}

Score Scoring::score(const LoadedModel& model) {
  std::optional<Progress> progress;
  const eval::OnProgress advance = [&](int64_t total) {
    if (!progress) progress.emplace("images", total);
    progress->advance();
  };
  if (data::is_tub(path_)) {
    Pilot pilot(model.engine, pilot_recipe(model));
    return {eval::score_pilot(pilot, path_, limit_, advance)};
  }
  if (flow::is_flow_model(model.original.state().model())) {
    FlowEstimator estimator = within(model.path, [&] { return FlowEstimator(model.engine); });
    std::vector<flow::Pair> pairs = flow::find_pairs(path_);
    eval::thin_out(pairs, limit_);
    of_flow_ = true;
    return {flow::score(estimator, pairs, advance)};
  }
  if (model.is_classifier()) {
    const tasks::ClassifierRecipe recipe = model.classifier_recipe();
    Classifier classifier(model.engine, recipe);
    return {eval::score_classifier(classifier, recipe.labels, path_, limit_, advance)};
  }

  const tasks::DetectorRecipe recipe = model.detector_recipe();
  require(recipe.task != tasks::Task::Oriented, "{}: oriented boxes cannot be scored", model.path);
  require(!recipe.labels.empty(), "{}: the model does not show its classes; name them with --labels", model.path);
  if (!dataset_) {
    if (recipe.task != tasks::Task::Detect) log::info("scoring the boxes only, not the masks or keypoints");
    read_dataset(recipe.labels, /*needs_images=*/true);
    eval::thin_out(dataset_->samples, limit_);
  }
  Detector detector(model.engine, recipe);
  eval::Results results = eval::detect_all(detector, recipe.labels, static_cast<float>(threshold_),
                                           static_cast<float>(iou_), *dataset_, advance);
  return {eval::score_detections(results, *dataset_, working_threshold_), std::move(results)};
}

std::vector<media::Image> Scoring::examples(size_t count) const {
  if (of_flow_) return {};
  if (data::is_tub(path_)) return eval::tub_examples(path_, count);
  return dataset_ ? eval::examples_of(dataset_->samples, count) : eval::class_examples(path_, count);
}

std::vector<eval::Prediction> Scoring::detect(const LoadedModel& model, const ImageView& image) const {
  Detector detector(model.engine, model.detector_recipe());
  std::vector<eval::Prediction> predictions;
  for (const Detection& found : detector.infer(image, static_cast<float>(threshold_), static_cast<float>(iou_))) {
    predictions.push_back(
        {found.class_id, {found.box.left, found.box.top, found.box.width, found.box.height}, found.score});
  }
  return predictions;
}

Score Scoring::score_saved(const std::filesystem::path& file, std::vector<std::string> labels) {
  read_dataset(std::move(labels), /*needs_images=*/false);
  eval::Results results = eval::read_results(file, *dataset_);
  eval::thin_out(dataset_->samples, limit_);
  eval::thin_out(results, limit_);
  return {eval::score_detections(results, *dataset_, working_threshold_), std::move(results)};
}

}  // namespace tercel::cli
