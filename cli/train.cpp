#include <algorithm>
#include <chrono>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "command.hpp"
#include "data/tub.hpp"
#include "engine/engine_state.hpp"
#include "flow/recipe.hpp"
#include "formats/onnx/onnx.hpp"
#include "formats/read_model.hpp"
#include "image_options.hpp"
#include "interruptions.hpp"
#include "model/settings.hpp"
#include "model_options.hpp"
#include "output.hpp"
#include "report_files.hpp"
#include "train/checkpoint.hpp"
#include "train/flow/networks.hpp"
#include "train/learner.hpp"
#include "train/networks.hpp"
#include "train/trainer.hpp"
#include "train_recipe.hpp"

namespace tercel::cli {
namespace {

namespace fs = std::filesystem;

class Train final : public Command {
 public:
  Usage usage() override {
    Option report = report_.option();
    report.names = "--report";
    report.help = "Write the figures and the loss plot as .html, .json or .csv; may be repeated";
    std::vector<Option> own{
        {"DATASET", &data_, "IDX files, a folder for each class, tubs, pairs with their flow, or `generated`", "",
         true},
        {"-o,--output", &output_, "The .onnx file to write", "FILE"},
        report,
        {.names = "--variant", .target = &variant_, .help = "Which pilot; by default classic", .choices = kVariants},
        {"--crop", &crop_, "The pixels that a new pilot ignores, as TOP[,BOTTOM[,LEFT,RIGHT]]", "LIST"},
        {"--loss", &task_.loss, "For a pilot, l2 or l1; for flow, multiscale or robust", "NAME"},
        {"--size", &size_, "For flow: the height and width to train on; by default 384x448", "HxW"},
        {"--validation", &validation_, "The share of the examples that is held out", "SHARE"},
        {"--limit", &limit_, "Use only this many examples of each data set", "N"}};
    std::ranges::copy(recipe_.options(), std::back_inserter(own));
    own.insert(own.end(),
               {{"--checkpoint", &checkpoint_, "By default the output's name, ending in .checkpoint.tercel", "FILE"},
                {"--resume", &resume_, "Go on from the checkpoint even if the options have changed"},
                {"--restart", &restart_, "Overwrite the checkpoint"},
                {"--stop-after", &stop_after_, "Save a checkpoint and the model after this long", "SECONDS"},
                {"--profile", &profile_, "Only time a step and its kernels"}});
    std::vector<Option> options = model_.around(own);
    options.front().names = "NETWORK";
    options.front().help = "digits, pilot, pwcnet, pwcnet-small, or a model file to fine-tune";
    drop_options_of_detectors(options);
    std::erase_if(options, [](const Option& option) { return option.names == "--calibration"; });
    return {"train", "Train a built-in network, or fine-tune a model",
            "  tercel train digits mnist -o digits.onnx\n"
            "  tercel train pilot laps1 laps2 -o pilot.onnx --crop 40 --report loss.html\n"
            "  tercel train resnet18.onnx signs -o signs.onnx --freeze",
            options};
  }

  void run() override {
    const auto start = std::chrono::steady_clock::now();
    if (resume_ && restart_) throw UsageError("--resume and --restart exclude each other");
    if (!profile_ && extension_of(output_) != ".onnx") throw UsageError("--output: name the .onnx file to write");
    const BuildOptions device = model_.build_options();
    std::vector<fs::path> outputs = report_.prepare();
    const fs::path checkpoint =
        checkpoint_.empty() ? fs::path(output_).replace_extension(".checkpoint.tercel") : fs::path(checkpoint_);
    if (!profile_) {
      outputs.insert(outputs.end(), {output_, checkpoint});
      for (const fs::path& output : outputs) make_folder(output.parent_path());
    }
    protect_inputs(outputs, {model_.path()});

    const std::unique_ptr<train::Task> task = make_task(device);
    require(task->count(train::Split::Training) > 0, "no examples are left to train on");
    const train::Recipe recipe =
        recipe_.applied_to(train::usual_recipe(*task, device), task->count(train::Split::Training));
    if (profile_) return print(train::profile_step(*task, recipe, device), json);

    catch_interruptions();
    using enum train::RunOptions::Earlier;
    const train::Outcome outcome =
        train::train(*task, recipe,
                     {device, checkpoint,
                      restart_  ? Overwrite
                      : resume_ ? Resume
                                : ResumeIfSame,
                      [&] {
                        const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
                        return was_interrupted() || (stop_after_ > 0 && taken.count() >= stop_after_);
                      }});
    require(outcome.finished || !was_interrupted(), "interrupted; the same command goes on from {}",
            checkpoint.string());
    write_onnx(output_, outcome.model);
    report_.write(outcome.report);
    if (outcome.finished) {
      fs::remove(checkpoint);
    } else {
      log::info("stopped for now; the same command goes on from {}", checkpoint.string());
    }
    print({.figures = outcome.report.figures}, json);
  }

 private:
  static inline const std::vector<std::string> kVariants{"classic", "linear", "categorical"};

  [[nodiscard]] std::array<int64_t, 4> crop() const {
    std::array<int64_t, 4> pixels{};
    const std::vector<float> numbers = numbers_in("--crop", crop_);
    for (size_t i = 0; i < numbers.size(); ++i) {
      if (i >= pixels.size() || numbers[i] < 0 || numbers[i] > 160 || numbers[i] != std::floor(numbers[i]))
        throw UsageError("--crop takes up to four numbers of pixels");
      pixels[i] = static_cast<int64_t>(numbers[i]);
    }
    return pixels;
  }

  static train::PwcOptions pwc_options(const BuildOptions& options) {
    Model holder;
    apply_settings(holder, options.settings);
    const auto is_on = [&](std::string_view key) {
      return choose(key, setting(holder, key).value_or("on"), {"off", "on"}) == 1;
    };
    return {static_cast<int>(number_setting(holder, "levels", 6, 2, 7)),
            static_cast<int>(number_setting(holder, "range", 4, 1, 8)), is_on("dense"), is_on("context")};
  }

  std::unique_ptr<train::Task> make_task(const BuildOptions& options) {
    const std::string& network = model_.path();
    task_.data = {data_.begin(), data_.end()};
    task_.validation = number_option("--validation", validation_, 0, 0.9).value_or(-1);
    task_.limit = limit_;
    task_.seed = recipe_.seed();
    for (const float side : numbers_in("--size", size_))
      task_.size.push_back(static_cast<int64_t>(std::clamp(side, 0.0F, 1e6F)));
    if (!size_.empty() && (task_.size.size() != 2 || std::ranges::contains(task_.size, 0)))
      throw UsageError("--size is like 384x448");
    if (network == "pilot") {
      const auto variant = variant_.empty() ? 0 : std::ranges::find(kVariants, variant_) - kVariants.begin();
      return train::driving_task(train::pilot_network(static_cast<train::PilotVariant>(variant), crop(), task_.seed),
                                 task_);
    }
    if (!variant_.empty() || !crop_.empty()) throw UsageError("--variant and --crop are for the network pilot");
    if (network == "digits") return train::digits_task(task_);
    if (network == "pwcnet") return train::flow_task(train::pwcnet_network(pwc_options(options), task_.seed), task_);
    if (network == "pwcnet-small") return train::flow_task(train::small_pwcnet_network(task_.seed), task_);
    if (!fs::path(network).has_extension() && !fs::exists(network))
      throw UsageError(
          fmt::format("NETWORK is digits, pilot, pwcnet, pwcnet-small or a model file, not `{}`", network));

    task_.fine_tuning = true;
    Model model = read_model(network, {options.weights, options.settings});
    model = within(network, [&] {
      return Engine::State(
                 std::move(model),
                 {.device = "reference", .precision = "fp32", .shapes = options.shapes, .settings = options.settings})
          .model();
    });
    train::strip_checkpoint(model);
    if (flow::is_flow_model(model)) return train::flow_task(std::move(model), task_);
    return (data::is_tub(data_.front()) ? train::driving_task : train::classification_task)(std::move(model), task_);
  }

  ModelOptions model_;
  RecipeOptions recipe_;
  ReportFiles report_;
  train::TaskOptions task_;
  std::vector<std::string> data_;
  std::string output_;
  std::string variant_;
  std::string crop_;
  std::string size_;
  std::string validation_;
  std::string checkpoint_;
  int limit_ = 0;
  double stop_after_ = 0;
  bool resume_ = false;
  bool restart_ = false;
  bool profile_ = false;
};

}  // namespace

std::unique_ptr<Command> train_command() { return std::make_unique<Train>(); }

}  // namespace tercel::cli
