#include <fmt/core.h>

#include "base/files.hpp"
#include "command.hpp"
#include "model_options.hpp"
#include "output.hpp"
#include "report_files.hpp"
#include "scoring.hpp"

namespace tercel::cli {
namespace {

class Eval final : public Command {
 public:
  Usage usage() override {
    return {"eval", "Measure a model's accuracy",
            "  tercel eval yolox_s.onnx coco/annotations/instances_val2017.json -o report.html\n"
            "  tercel eval yolov4.cfg data/obj.data -o classes.csv\n"
            "  tercel eval results.json instances_val2017.json\n"
            "  tercel eval digits.onnx t10k-images-idx3-ubyte.gz",
            model_.around(scoring_.before({{"--save-results", &results_file_,
                                            "Write the detections in COCO's format; MODEL may be such a file", "FILE"},
                                           reports_.option()}))};
  }

  void run() override {
    std::vector<std::filesystem::path> outputs = reports_.prepare();
    if (!results_file_.empty()) {
      if (extension_of(results_file_) != ".json") throw UsageError("--save-results: name a .json file");
      make_folder(outputs.emplace_back(results_file_).parent_path());
    }
    scoring_.prepare(model_, outputs);

    const bool saved = extension_of(model_.path()) == ".json";
    Score score = saved ? scoring_.score_saved(model_.path(), model_.labels()) : scoring_.score(model_.load());
    score.document.title = fmt::format("{} on {}", model_.path(), scoring_.path());
    print(score.document, json);
    reports_.write(score.document);
    if (results_file_.empty()) return;
    if (score.results.empty()) throw UsageError("--save-results is for detectors");
    write_atomically(results_file_, [&](std::ostream& out) { write_results(out, score.results, scoring_.dataset()); });
  }

 private:
  ModelOptions model_;
  Scoring scoring_;
  ReportFiles reports_;
  std::string results_file_;
};

}  // namespace

std::unique_ptr<Command> eval_command() { return std::make_unique<Eval>(); }

}  // namespace tercel::cli
