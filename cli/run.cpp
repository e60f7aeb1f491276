#include <algorithm>

#include "base/fail.hpp"
#include "command.hpp"
#include "formats/npy.hpp"
#include "model_options.hpp"
#include "output.hpp"

namespace tercel::cli {
namespace {

namespace fs = std::filesystem;

class Run final : public Command {
 public:
  Usage usage() override {
    return {
        "run", "Run a model on tensors",
        "  tercel run model.onnx --input image.npy -o results\n"
        "  tercel run flow.onnx --input first.npy --input second.npy -o results --device cuda",
        model_.around({{"-i,--input", &inputs_, "A .npy file for each input, in the model's order", "FILE"},
                       {"-o,--output", &folder_, "Where to write 0.npy, 1.npy... in the model's order", "DIR", true}},
                      /*task_settings=*/false)};
  }

  void run() override {
    const Engine engine = model_.load().engine;
    std::vector<fs::path> files;
    for (size_t index = 0; index < engine.outputs().size(); ++index) {
      files.push_back(fs::path(folder_) / fmt::format("{}.npy", index));
    }
    protect_inputs(files, {inputs_.begin(), inputs_.end()});

    std::vector<Tensor> inputs(inputs_.size());
    std::ranges::transform(inputs_, inputs.begin(), read_npy);
    Context context(engine);
    const std::span<const Tensor> outputs = within(model_.path(), [&] { return context.run(inputs); });

    make_folder(folder_);
    report::Table written{"outputs", {"file", "name", "type", "shape"}};
    for (size_t index = 0; index < outputs.size(); ++index) {
      const Tensor& output = outputs[index];
      write_npy(files[index], output);
      written.rows.push_back({files[index].string(), engine.outputs()[index].name, std::string(name_of(output.type())),
                              to_string(output.shape())});
    }
    print({.tables = {written}}, json);
  }

 private:
  ModelOptions model_;
  std::vector<std::string> inputs_;
  std::string folder_;
};

}  // namespace

std::unique_ptr<Command> run_command() { return std::make_unique<Run>(); }

}  // namespace tercel::cli
