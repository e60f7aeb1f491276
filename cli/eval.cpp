#include <optional>
#include <ostream>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "command.hpp"
#include "eval/evaluate.hpp"
#include "model_options.hpp"
#include "output.hpp"
#include "report_files.hpp"

namespace tercel::cli {
namespace {

class Eval final : public Command {
 public:
  Usage usage() override {
    return {"eval", "Measure a detector's or a classifier's accuracy",
            "  tercel eval yolox_s.onnx coco/annotations/instances_val2017.json -o report.html\n"
            "  tercel eval yolov4.cfg data/obj.data -o classes.csv\n"
            "  tercel eval results.json instances_val2017.json\n"
            "  tercel eval digits.onnx t10k-images-idx3-ubyte.gz",
            model_.around(
                {{"DATASET", &dataset_, "COCO JSON; YOLO labels (a folder, list or .data); IDX; or class folders", "", true},
                 {"--images", &images_, "The folder of a COCO file's images, if it is not beside the file", "DIR"},
                 {"--threshold", &threshold_, "Score the objects above this", "T", false, {}, 0, 1},
                 {"--iou", &iou_, "For NMS, as in detect", "T", false, {}, 0, 1},
                 {"--at", &working_threshold_, "The threshold for precision, recall, F1, counts and confusion", "T", false, {}, 0, 1},
                 {"--save-results", &results_file_, "Write the detections in COCO's format; MODEL may be such a file", "FILE"},
                 reports_.option()})};
  }

  void run() override {
    if (!results_file_.empty() && extension_of(results_file_) != ".json") throw UsageError("--save-results: name a .json file");
    make_folder(std::filesystem::path(results_file_).parent_path());
    outputs_ = reports_.prepare();
    outputs_.emplace_back(results_file_);

    report::Document document = extension_of(model_.path()) == ".json" ? score_saved_results() : score_model();
    document.title = fmt::format("{} on {}", model_.path(), dataset_);
    print(document, json);
    reports_.write(document);
  }

 private:
  [[nodiscard]] eval::Dataset read_dataset(std::vector<std::string> labels, bool needs_images) const {
    eval::Dataset dataset = eval::read_dataset(dataset_, {std::move(labels), images_, needs_images});
    protect_inputs(outputs_, {model_.path(), dataset.file});
    return dataset;
  }

  [[nodiscard]] report::Document score_saved_results() const {
    eval::Dataset dataset = read_dataset(model_.labels(), /*needs_images=*/false);
    return eval::score_detections(eval::read_results(model_.path(), dataset), dataset, working_threshold_);
  }

  report::Document score_model() {
    // As the published figures are measured.
    model_.prefer("classes-per-box", "all");
    const LoadedModel model = model_.load();
    std::optional<Progress> progress;
    const eval::OnProgress advance = [&](int64_t total) { (progress ? *progress : progress.emplace("images", total)).advance(); };

    if (model.is_classifier()) {
      const tasks::ClassifierRecipe recipe = model.classifier_recipe();
      Classifier classifier(model.engine, recipe);
      return eval::score_classifier(classifier, recipe.labels, dataset_, advance);
    }

    const tasks::DetectorRecipe recipe = model.detector_recipe();
    require(recipe.task != tasks::Task::Oriented, "{}: eval does not score oriented boxes", model_.path());
    require(!recipe.labels.empty(), "{}: the model does not show its classes; name them with --labels", model_.path());
    if (recipe.task != tasks::Task::Detect) log::info("scoring the boxes only, not the masks or keypoints");
    eval::Dataset dataset = read_dataset(recipe.labels, /*needs_images=*/true);
    Detector detector(model.engine, recipe);
    const eval::Results results = eval::detect_all(detector, recipe.labels, static_cast<float>(threshold_),
                                                   static_cast<float>(iou_), dataset, advance);
    if (!results_file_.empty()) {
      write_atomically(results_file_, [&](std::ostream& out) { eval::write_results(out, results, dataset); });
    }
    return eval::score_detections(results, dataset, working_threshold_);
  }

  ModelOptions model_;
  ReportFiles reports_;
  std::string dataset_;
  std::string images_;
  std::string results_file_;
  std::vector<std::filesystem::path> outputs_;
  double threshold_ = 0.001;
  double iou_ = 0.65;
  double working_threshold_ = Detector::kDefaultThreshold;
};

}  // namespace

std::unique_ptr<Command> eval_command() { return std::make_unique<Eval>(); }

}  // namespace tercel::cli
