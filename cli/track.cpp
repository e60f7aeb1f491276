#include <algorithm>
#include <atomic>
#include <csignal>
#include <ostream>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "command.hpp"
#include "config.hpp"
#include "interruptions.hpp"
#include "media/sources.hpp"
#include "output.hpp"
#include "perception/line_file.hpp"
#include "track_options.hpp"

namespace tercel::cli {
namespace {

namespace fs = std::filesystem;

std::atomic<PerceptionLoop*> running = nullptr;

/// Lets SIGINT and SIGTERM stop a loop while this lasts.
struct StopOnSignals {
  explicit StopOnSignals(PerceptionLoop& loop) {
    running = &loop;
    catch_interruptions([] {
      if (PerceptionLoop* now = running) now->stop();
    });
    // The last words on standard error may meet a closed pipe or a limit too.
    for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
  }
  ~StopOnSignals() { running = nullptr; }
};

/// `common`, changed by an entry of "models" or "cameras": a JSON object, perhaps after NAME=.
template <typename Part>
Part configured(Part common, const std::string& entry) {
  const size_t brace = entry.find('{');
  require(brace == 0 || (brace != std::string::npos && entry[brace - 1] == '='), "each is a JSON object of options");
  common.name = entry.substr(0, brace > 0 ? brace - 1 : 0);
  std::vector<Option> options = common.options();
  options.push_back({"--name", &common.name});
  for (const auto& setting : parse_config(std::string_view(entry).substr(brace))) {
    const auto option = std::ranges::find(options, setting.first, key_of);
    require(option != options.end(), "`{}` is not one of their options", setting.first);
    if (!setting.second.empty()) within(setting.first, [&] { store(*option, setting.second); });
  }
  return common;
}

template <typename Part>
std::vector<Part> configured(std::string_view key, const Part& common, const std::vector<std::string>& entries) {
  std::vector<Part> parts;
  parts.reserve(entries.size());
  for (const std::string& entry : entries) parts.push_back(within(key, [&] { return configured(common, entry); }));
  return parts;
}

bool is_images(const std::string& input) {
  return std::ranges::any_of(media::list_sources({input}), &media::Source::is_image);
}

class TrackCommand final : public Command {
 public:
  Usage usage() override {
    std::vector<Option> options = model_.options();
    options.insert_range(options.begin() + 1, camera_.options());
    options.insert(
        options.begin() + 2,
        {{"-o,--output", &outputs_, "JSON lines (.jsonl), MOTChallenge text (.txt) or a video; may be repeated", "OUT"},
         {"--udp", &loop_.udp, "Send each JSON line there; the host is 127.0.0.1 by default", "[HOST:]PORT"},
         {"--health", &health_file_, "Write the counts, latencies and load there at the end, as JSON", "FILE"},
         {"--budget", &budget_ms_, "A result is due this long after its frame's capture", "MS", false, {}, 1e-3, 1e8},
         {"--timeout", &loop_.timeout, "After this silence there is no picture", "SECONDS", false, {}, 1e-3, 1e5},
         {"--limit", &limit_, "End after this many frames", "N"},
         {"--models", &models_, "One of several models, as a JSON object of its options; for --config", "JSON"},
         {"--cameras", &cameras_, "The same for one of several cameras", "JSON"}});
    return {"track", "Follow objects through video, with their distances, and publish them",
            "  tercel track yolox_s.onnx street.mp4 --classes person,car -o tracks.jsonl -o tracks.mp4\n"
            "  tercel track yolox_s.onnx 0 --side-by-side --camera-calibration stereo.yml --udp 5005\n"
            "  tercel track --detections det.txt -o tracks.txt\n"
            "  tercel track --config tram.json --json",
            options};
  }

  void run() override {
    // Without a MODEL to give, the first word is an INPUT.
    if (!model_.path().empty() && (!model_.detections().empty() || !models_.empty())) {
      camera_.inputs.insert(camera_.inputs.begin(), model_.path());
      store(model_.options().front(), {""});
    }
    std::vector<TrackedModel> models = all_models();
    std::vector<fs::path> inputs;
    for (TrackedModel& model : models) {
      loop_.models.push_back(model.describe());
      inputs.append_range(model.inputs());
    }
    const bool needs_frames =
        std::ranges::all_of(models, [](const TrackedModel& model) { return model.detections().empty(); });
    for (const TrackedCamera& camera : all_cameras()) {
      if (camera.inputs.empty() && needs_frames) throw UsageError("INPUT: this is required");
      loop_.cameras.push_back(camera.describe());
      inputs.append_range(camera.calibration_files());
    }
    prepare_outputs(std::move(inputs));
    for (size_t model = 0; model < models.size(); ++model) models[model].load(loop_.models[model]);

    PerceptionLoop loop(std::move(loop_));
    const StopOnSignals signals(loop);
    const Health health = loop.run();
    if (!health_file_.empty())
      write_atomically(health_file_, [&](std::ostream& file) { file << health.json() << '\n'; });
    if (!health.complete) throw ReportedFailure();
  }

 private:
  [[nodiscard]] std::vector<TrackedModel> all_models() const {
    if (models_.empty()) return {model_};
    std::vector<TrackedModel> models = configured("models", model_, models_);
    for (TrackedModel& model : models) {
      if (model.name.empty()) model.name = fs::path(model.path() + model.detections()).stem().string();
    }
    return models;
  }

  /// Images are the frames of one camera. Other inputs are a camera each.
  [[nodiscard]] std::vector<TrackedCamera> all_cameras() const {
    if (!cameras_.empty()) {
      if (!camera_.inputs.empty()) throw UsageError("give INPUT or cameras, not both");
      return configured("cameras", camera_, cameras_);
    }
    if (std::ranges::all_of(camera_.inputs, is_images)) return {camera_};
    std::vector<TrackedCamera> cameras(camera_.inputs.size(), camera_);
    for (size_t index = 0; index < cameras.size(); ++index) cameras[index].inputs = {camera_.inputs[index]};
    return cameras;
  }

  void prepare_outputs(std::vector<fs::path> inputs) {
    loop_.outputs.assign(outputs_.begin(), outputs_.end());
    loop_.budget = budget_ms_ / 1000;
    loop_.limit = limit_;
    using Print = LoopOptions::Print;
    loop_.print = json ? Print::Json : outputs_.empty() && loop_.udp.empty() ? Print::Text : Print::Nothing;

    std::vector<fs::path> files = PerceptionLoop::outputs_of(loop_);
    files.emplace_back(health_file_);
    inputs.append_range(PerceptionLoop::inputs_of(loop_));
    protect_inputs(files, inputs);
    for (const fs::path& file : files) make_folder(file.parent_path());
    if (!health_file_.empty()) perception::check_writable(health_file_);
  }

  TrackedModel model_;
  TrackedCamera camera_;
  std::vector<std::string> models_;
  std::vector<std::string> cameras_;
  std::vector<std::string> outputs_;
  std::string health_file_;
  LoopOptions loop_;
  double budget_ms_ = 1000 * loop_.budget;
  int limit_ = 0;
};

}  // namespace

std::unique_ptr<Command> track_command() { return std::make_unique<TrackCommand>(); }

}  // namespace tercel::cli
