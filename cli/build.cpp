#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "command.hpp"
#include "model_options.hpp"
#include "output.hpp"
#include "workload.hpp"

namespace tercel::cli {
namespace {

class Build final : public Command {
 public:
  Usage usage() override {
    return {
        "build", "Tune a model and save it, with its settings, as one file",
        "  tercel build yolov4.cfg -o yolov4.tercel --labels coco.names\n"
        "  tercel build yolox.onnx -o yolox.tercel --device cuda --precision half --image dog.jpg",
        model_.around(workload_.after({{"-o,--output", &output_, "The .tercel file to write", "FILE", true},
                                       {"--no-tune", &no_tune_, "Leave the choice of kernels to the cost model"}}))};
  }

  void run() override {
    if (extension_of(output_) != ".tercel") throw UsageError("--output: an engine's name ends in .tercel");
    protect_inputs({output_}, {model_.path()});
    BuildOptions options = model_.build_options();
    options.tune = !no_tune_;
    const Engine engine = Engine::build(model_.path(), options);

    // Kernels are chosen at the first run.
    if (workload_.suffices_for(engine)) {
      const Workload work = workload_.prepare({engine, engine, model_.path()});
      within(model_.path(), work.run);
    } else if (options.tune) {
      log::warning("the model's input shapes are open, so nothing was tuned; give --shape, --image or --input");
    }
    engine.save(output_);
    print({.figures = {{"file", output_}, {"bytes", static_cast<int64_t>(std::filesystem::file_size(output_))}}}, json);
  }

 private:
  ModelOptions model_;
  WorkloadOptions workload_;
  std::string output_;
  bool no_tune_ = false;
};

}  // namespace

std::unique_ptr<Command> build_command() { return std::make_unique<Build>(); }

}  // namespace tercel::cli
