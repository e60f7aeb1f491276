#include <algorithm>
#include <optional>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "command.hpp"
#include "driving.hpp"
#include "engine/engine_state.hpp"
#include "media/frames.hpp"
#include "media/video_file.hpp"
#include "output.hpp"
#include "report_files.hpp"
#include "sim/car.hpp"
#include "sim/donkey_client.hpp"
#include "sim/drive_report.hpp"
#include "sim/shifting_pilot.hpp"
#include "timing.hpp"

namespace tercel::cli {
namespace {

/// The camera's frames, with a bar along the bottom for the steering.
class Film {
 public:
  explicit Film(std::string path) : path_(std::move(path)) {
    if (path_.empty()) return;
    if (!media::has_video_extension(path_)) throw UsageError("--video: name a file such as drive.mp4");
    make_folder(std::filesystem::path(path_).parent_path());
    media::opencv();  // Loading it would hold up a car that is under way.
  }

  [[nodiscard]] sim::Spectator spectator() {
    if (path_.empty()) return {};
    return [this](const media::Image& frame, Controls controls) { add(frame, controls.steering); };
  }
  void finish() {
    if (file_) file_->finish();
  }

 private:
  void add(const media::Image& frame, float steering) {
    constexpr int kChannels = media::Image::kChannels;
    const int width = frame.width();
    const int height = frame.height();
    media::Image marked(width, height);
    std::copy_n(frame.view().pixels, ptrdiff_t{width} * height * kChannels, marked.row(0));
    const int tip = static_cast<int>(static_cast<float>(width - 1) * (steering + 1) / 2);
    const auto [left, right] = std::minmax({width / 2, tip});
    for (int y = height - height / 30; y < height; ++y) {
      std::fill_n(marked.row(y) + ptrdiff_t{left} * kChannels, (right + 1 - left) * kChannels, 255);
    }
    if (!file_) file_.emplace(path_, width, height, sim::kFrameRate);
    file_->write(marked);
  }

  std::string path_;
  std::optional<media::VideoFile> file_;
};

/// The engines that a drive's pilots come from.
struct Garage {
  tasks::PilotRecipe recipe;
  Engine straights;
  std::optional<Engine> bends;
  double threshold = 0;
};

/// Steers one drive, and keeps its times.
class TimedPilot {
 public:
  explicit TimedPilot(const Garage& garage)
      : pilot_({garage.straights, garage.recipe},
               garage.bends ? std::optional(Pilot(*garage.bends, garage.recipe)) : std::nullopt, garage.threshold) {
    pilot_.warm_up(media::Image(sim::kFrameWidth, sim::kFrameHeight).view());
  }

  Controls operator()(const ImageView& frame) {
    const Clock::time_point start = Clock::now();
    const Controls controls = pilot_.infer(frame);
    times_.push_back(milliseconds_since(start));
    return controls;
  }

  [[nodiscard]] const Times& times() const { return times_; }
  [[nodiscard]] double bend_share() const { return pilot_.bend_share(); }

 private:
  sim::ShiftingPilot pilot_;
  Times times_;
};

void add_latency(report::Document& document, const Times& times) {
  document.figures.emplace_back("median_ms", times.empty() ? NAN : percentile(times, 0.5));
  document.figures.emplace_back("max_ms", times.empty() ? NAN : percentile(times, 1));
}

class Drive final : public Command {
 public:
  Usage usage() override {
    const auto seconds = [](const char* name, double* target, const char* help, double least) {
      return Option{.names = name, .target = target, .help = help, .value = "S", .least = least, .most = 1e6};
    };
    return {"drive", "Steer a simulated car from its camera",
            "  tercel drive pilot.onnx -o paths.html\n"
            "  tercel drive pilot.onnx --track 3 --speed 5 --precision e5m3 --bend-precision e5m7 --video drive.mp4\n"
            "  tercel drive mypilot.h5 --connect localhost:9091 --scene generated_track",
            model_.around(trips_.before(
                {{"--count-latency", &count_latency_, "Add each frame's measured inference time to the delay"},
                 {"--bend-precision", &bend_precision_, "The precision in bends; --precision is for straights", "NAME"},
                 {"--bend-steering", &bend_steering_, "The steering past which a bend begins", "S", false, {}, 0, 1},
                 {"--video", &video_, "Write what the camera saw", "FILE"},
                 reports_.option(),
                 {"--connect", &address_, "Drive the Donkey simulator instead", "HOST:PORT"},
                 {"--scene", &remote_.scene, "Its scene; by default the first that it lists", "NAME"},
                 {"--laps", &remote_.laps, "Finish there after so many laps; 0 for no limit", "N"},
                 seconds("--seconds", &remote_.seconds, "Or after so long", 0),
                 seconds("--stall", &remote_.stall_seconds, "Cut the throttle after so long without a frame", 0.01),
                 seconds("--timeout", &remote_.timeout_seconds, "Give up after so long without one", 0.01)}))};
  }

  void run() override {
    if (!address_.empty()) read_address();
    if (address_.empty() && (!remote_.scene.empty() || remote_.seconds > 0 || remote_.laps != 1)) {
      throw UsageError("--scene, --laps and --seconds go with --connect");
    }
    std::vector<std::filesystem::path> outputs = reports_.prepare();
    outputs.emplace_back(video_);
    protect_inputs(outputs, {model_.path()});
    Film film(video_);
    model_.prefer("task", "pilot");

    report::Document document = address_.empty() ? drive_here(film) : drive_there(film);
    document.title = model_.path();
    print(document, json);
    reports_.write(document);
    film.finish();
    require(!gave_up_, "{}: the drive was given up for want of frames", address_);
  }

 private:
  void read_address() {
    if (trips_.given() || count_latency_) {
      throw UsageError("with --connect, the Donkey simulator decides the track, the speed and the delay");
    }
    // An IPv6 address is in brackets.
    const size_t colon = address_.rfind(':');
    const bool has_port = colon != std::string::npos && !address_.ends_with(']');
    remote_.host = address_.substr(0, has_port ? colon : std::string::npos);
    remote_.port = has_port ? address_.substr(colon + 1) : "9091";
    std::erase_if(remote_.host, [](char c) { return c == '[' || c == ']'; });
    const std::string& port = remote_.port;
    if (remote_.host.empty() || port.empty() || port.size() > 5 ||
        port.find_first_not_of("0123456789") != std::string::npos || std::stoi(port) > 65535) {
      throw UsageError(fmt::format("--connect: `{}` is not like localhost:9091", address_));
    }
  }

  /// Zero `threads` leaves each engine those that the user gave it.
  [[nodiscard]] Garage open_garage(int threads) const {
    const auto engine_of = [&](const LoadedModel& model) {
      const bool baseline = &model.engine.state() != &model.original.state();
      return baseline ? model.engine : variant_of(model.engine, model.engine.state().options().precision, {}, threads);
    };
    const LoadedModel model = model_.load();
    Garage garage{pilot_recipe(model), engine_of(model), std::nullopt, bend_steering_};
    if (!bend_precision_.empty()) {
      garage.bends = engine_of(model_.variant(model_.build_options().device, bend_precision_, "").load());
    }
    return garage;
  }

  report::Document drive_here(Film& film) const {
    std::vector<sim::Trip> trips = trips_.trips();
    for (sim::Trip& trip : trips) trip.count_latency = count_latency_;
    // A thread for each drive makes the results the same on any number of cores. A latency is a lone drive's.
    const Garage garage = open_garage(count_latency_ ? 0 : 1);
    const int threads = count_latency_ || !video_.empty() ? 1 : model_.build_options().threads;
    std::vector<sim::Journey> journeys(trips.size());
    std::vector<Times> times(trips.size());
    std::vector<double> bend_shares(trips.size());
    sim::side_by_side(trips.size(), threads, [&](size_t i) {
      TimedPilot pilot = within(model_.path(), [&] { return TimedPilot(garage); });
      journeys[i] = sim::drive(trips[i], std::ref(pilot), film.spectator());
      times[i] = pilot.times();
      bend_shares[i] = pilot.bend_share();
    });

    report::Document document = sim::report_of(trips, journeys);
    if (garage.bends) {
      report::Table& table = document.tables.front();
      table.columns.emplace_back("bend_share");
      for (size_t i = 0; i < trips.size(); ++i) table.rows[i].emplace_back(bend_shares[i]);
    }
    for (const Times& own : std::span(times).subspan(1)) times[0].insert(times[0].end(), own.begin(), own.end());
    if (count_latency_) add_latency(document, times[0]);
    return document;
  }

  report::Document drive_there(Film& film) {
    const Garage garage = open_garage(0);
    TimedPilot pilot = within(model_.path(), [&] { return TimedPilot(garage); });
    const sim::RemoteJourney journey = sim::drive_remote(remote_, std::ref(pilot), film.spectator());
    gave_up_ = journey.ending == sim::Journey::Ending::Stalled;
    report::Document document = sim::report_of(journey);
    document.figures.insert(document.figures.end(), {{"laps", journey.laps}, {"stalls", journey.stalls}});
    if (garage.bends) document.figures.emplace_back("bend_share", pilot.bend_share());
    add_latency(document, pilot.times());
    return document;
  }

  ModelOptions model_;
  TripOptions trips_;
  ReportFiles reports_;
  bool count_latency_ = false;
  std::string bend_precision_;
  double bend_steering_ = sim::ShiftingPilot::kUsualThreshold;
  std::string video_;
  std::string address_;
  sim::Remote remote_;
  bool gave_up_ = false;
};

}  // namespace

std::unique_ptr<Command> drive_command() { return std::make_unique<Drive>(); }

}  // namespace tercel::cli
