#include "base/fail.hpp"
#include "command.hpp"
#include "each_frame.hpp"
#include "model_options.hpp"
#include "output.hpp"
#include "tercel/classifier.hpp"

namespace tercel::cli {
namespace {

class Classify final : public Command {
 public:
  Usage usage() override {
    return {"classify", "Name what images and video show",
            "  tercel classify resnet50.onnx cat.jpg --labels imagenet.txt\n"
            "  tercel classify yolo11n-cls.onnx photos --top 1 --json",
            model_.around({inputs_option(inputs_), {"--top", &top_, "How many classes to give", "N", false, {}, 1}})};
  }

  void run() override {
    const std::vector<media::Source> sources = media::list_sources(inputs_);
    const LoadedModel model = model_.load();
    Classifier classifier(model.engine, model.classifier_recipe());
    const bool all_read = for_each_frame(sources, [&](const media::Frame& frame) {
      std::vector<std::string> items;
      for (const auto& [id, label, score] : classifier.infer(frame.image.view(), top_)) {
        items.push_back(
            json ? fmt::format(R"({{"class":{},"label":{},"score":{}}})", id, report::json_string(label), score)
                 : fmt::format("{:.3f}  {}", score, report::to_text(std::string(label))));
      }
      print(describe_frame(sources[frame.source], frame, json, "classes", items));
    });
    if (!all_read) throw ReportedFailure();
  }

 private:
  ModelOptions model_;
  std::vector<std::string> inputs_;
  int top_ = Classifier::kDefaultTop;
};

}  // namespace

std::unique_ptr<Command> classify_command() { return std::make_unique<Classify>(); }

}  // namespace tercel::cli
