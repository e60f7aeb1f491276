#include <algorithm>
#include <set>

#include "base/fail.hpp"
#include "perception/camera.hpp"
#include "perception/histogram.hpp"
#include "perception/load.hpp"
#include "perception/messages.hpp"
#include "perception/publisher.hpp"
#include "perception/region.hpp"
#include "tercel/perception_loop.hpp"

namespace tercel {
namespace {

using namespace perception;
using namespace std::chrono_literals;

constexpr std::array<std::string_view, 7> kStages{"capture", "wait",    "detect", "distance",
                                                  "track",   "publish", "latency"};

std::vector<PerceptionModel> models_for(const LoopCamera& camera, const std::vector<PerceptionModel>& models) {
  if (camera.models.empty()) return models;
  std::vector<PerceptionModel> chosen;
  for (const std::string& name : camera.models) {
    const auto model = std::ranges::find(models, name, &PerceptionModel::name);
    require(model != models.end(), "no model has the name `{}`", name);
    chosen.push_back(*model);
  }
  return chosen;
}

void check(const LoopCamera& camera) {
  const bool stereo = camera.side_by_side || !camera.right.empty();
  const std::optional<Calibration>& calibration = camera.scene.range.calibration;
  require(!camera.side_by_side || camera.right.empty(), "stereo is side by side or has a right source, not both");
  require(!stereo || !camera.source.empty(), "stereo needs the left camera's frames");
  require(!stereo || (calibration && calibration->baseline > 0),
          "stereo needs a calibration of both cameras, or a focal length and a baseline");
  require(camera.frame_rate == 0 || (camera.frame_rate >= 1e-3 && camera.frame_rate <= 1e6),
          "the frame rate is from 0.001 to 1000000");
  require(!camera.name.contains('/'), "a camera's name goes into file names, so it has no slash");
  if (camera.source.empty()) Region(camera.scene.region).check_needs_no_frames();
}

LoopOptions checked(LoopOptions options) {
  require(!options.cameras.empty(), "there is no camera");
  require(options.budget > 0 && options.timeout > 0 && options.budget + options.timeout < 1e6,
          "the budget and the timeout are above zero, and under a million seconds");
  std::set<std::string> names;
  for (size_t camera = 0; camera < options.cameras.size(); ++camera) {
    check(options.cameras[camera]);
    const std::string name = name_of_camera(options, camera);
    require(names.insert(name).second, "two cameras have the name `{}`", name);
  }
  names.clear();
  for (const PerceptionModel& model : options.models) {
    require(names.insert(model.name).second, "two models have the name `{}`; give each its own", model.name);
  }
  return options;
}

/// The first run makes the plan, and would make the first frame late.
void warm_up(Detector& detector) {
  constexpr int kSide = 32;
  const std::array<uint8_t, size_t{kSide} * kSide> black{};
  detector.infer(ImageView{black.data(), kSide, kSide, 0, PixelFormat::Grey}, 1);
}

/// A camera, and what is made of its frames.
struct View {
  View(const LoopOptions& options, size_t place, Inbox& inbox, Journal& journal)
      : number(place),
        name(name_of_camera(options, place)),
        perception(models_for(options.cameras[place], options.models), options.cameras[place].scene),
        camera(options.cameras[place], feed_options(options), options.budget, inbox, journal) {}

  [[nodiscard]] Feed::Options feed_options(const LoopOptions& options) const {
    const LoopCamera& setup = options.cameras[number];
    const std::vector<PerceptionModel> models = models_for(setup, options.models);
    require(!setup.source.empty() ||
                std::ranges::none_of(models, [](const auto& model) { return model.detector != nullptr; }),
            "the camera `{}` has no source", name);
    return {
        setup.source,   models.front().detections.string(), perception.recording().count, setup.live, setup.frame_rate,
        options.timeout};
  }

  size_t number;
  std::string name;
  Perception perception;
  Camera camera;
  int64_t frames = 0;  ///< Up to the last one that it has given.
};

}  // namespace

class PerceptionLoop::State {
 public:
  explicit State(LoopOptions options)
      : options_(checked(std::move(options))), publisher_(options_, journal_, stopping) {
    for (size_t camera = 0; camera < options_.cameras.size(); ++camera)
      views_.emplace_back(options_, camera, inbox_, journal_);
    for (const PerceptionModel& model : options_.models) {
      if (model.detector) warm_up(*model.detector);
    }
  }

  Health run(const std::function<void(const LoopResult&)>& on_result) {
    require(!load_, "a loop runs only once");
    load_.emplace();
    health_given_ = health_logged_ = inbox_.start = Clock::now();
    for (View& view : views_) view.camera.start();
    try {
      while ((options_.limit == 0 || frames_ < options_.limit) && (on_result || !publisher_.is_deserted())) {
        auto [view, sight] = next();
        if (view == nullptr) break;
        handle(*view, sight, on_result);
      }
    } catch (...) {
      shut_down(/*whole=*/false);
      throw;
    }
    shut_down(/*whole=*/!stopping);
    return final_health();
  }

  std::atomic<bool> stopping = false;

 private:
  /// The cameras take turns. No view at the end.
  std::pair<View*, Sight> next() {
    // A signal handler cannot wake this, and silence has to be noticed.
    constexpr auto kGlance = 5ms;
    std::unique_lock lock(inbox_.mutex);
    for (; !stopping; inbox_.changed.wait_for(lock, kGlance)) {
      live_ = std::ranges::any_of(views_, [](const View& view) { return view.camera.is_live(); });
      for (size_t tried = 0; tried < views_.size(); ++tried) {
        View& view = views_[turn_++ % views_.size()];
        if (std::optional<Sight> sight = view.camera.poll(); sight) return {&view, std::move(*sight)};
      }
      if (std::ranges::all_of(views_, [](const View& view) { return view.camera.has_ended(); })) break;
    }
    return {};
  }

  void handle(View& view, const Sight& sight, const std::function<void(const LoopResult&)>& on_result) {
    const Shot& shot = sight.shot;
    const Clock::time_point taken = Clock::now();
    // A recording is read ahead, so its frames count as captured when their turn comes.
    const Clock::time_point captured = sight.live ? shot.captured : taken;
    LoopResult result{sequence_++,
                      view.name,
                      view.camera.source(),
                      shot.outage,
                      shot.cause,
                      shot.index,
                      shot.time,
                      std::chrono::system_clock::now() - (taken - captured)};
    if (shot.index) view.frames = *shot.index + 1;
    if (!shot.outage) perceive(view, sight, result);

    const Clock::time_point ready = Clock::now();
    result.latency = seconds(ready - captured);
    result.late = !shot.outage && result.latency > options_.budget;
    if (result.late) {
      ++missed_;
      if (sight.live)
        journal_.warn(result.source, "late",
                      fmt::format("a result took {:.0f} ms, which is over the budget", 1000 * result.latency));
    }
    const std::optional<Health> health = health_if_due(ready);
    result.health = health ? &*health : nullptr;
    publisher_.publish({result, view.number, shot.image, sight.frame_rate, view.perception.recording().first, live_});
    if (!shot.outage) {
      const Perception::Report& report = view.perception.report();
      const std::array<double, kStages.size()> times{milliseconds(shot.decoded - shot.captured),
                                                     sight.live ? milliseconds(taken - shot.decoded) : 0,
                                                     report.detect_ms,
                                                     report.distance_ms,
                                                     report.track_ms,
                                                     milliseconds(Clock::now() - ready),
                                                     1000 * result.latency};
      for (size_t stage = 0; stage < times.size(); ++stage) times_[stage].add(times[stage]);
    }
    if (on_result) on_result(result);
  }

  void perceive(View& view, const Sight& sight, LoopResult& result) {
    result.objects = view.perception.process(sight.left, result.time, sight.right, *result.frame);
    result.width = sight.left.width;
    result.height = sight.left.height;
    result.resized = view.perception.report().resized;
    result.uncalibrated = view.perception.report().uncalibrated;
    result.unpaired = sight.unpaired;
    ++frames_;
    if (result.resized) {
      journal_.warn(result.source, "resized",
                    fmt::format("the frames are now {}x{}, so the tracks start anew", result.width, result.height));
    }
    if (result.uncalibrated) {
      journal_.warn(result.source, "uncalibrated",
                    fmt::format("no distances, as a frame of {}x{} does not fit the calibration or the right frame",
                                result.width, result.height));
    }
  }

  std::optional<Health> health_if_due(Clock::time_point now) {
    if (now - health_given_ < 1s) return std::nullopt;
    health_given_ = now;
    const Health present = health(/*whole_time=*/false);
    if (now - health_logged_ >= (live_ ? 60s : 3s)) {
      health_logged_ = now;
      journal_.write(log::Level::Info, to_text(present));
    }
    return present;
  }

  Health health(bool whole_time) {
    Health health{.seconds = seconds(Clock::now() - inbox_.start), .frames = frames_, .missed = missed_};
    for (size_t stage = 0; stage < kStages.size(); ++stage) {
      const Histogram& times = times_[stage];
      health.stages[stage] = {kStages[stage], times.percentile(0.5), times.percentile(0.99), times.max()};
    }
    load_->report(health, whole_time);
    publisher_.report(health);
    const std::lock_guard lock(inbox_.mutex);
    for (const View& view : views_) view.camera.report(health);
    return health;
  }

  void shut_down(bool whole) {
    for (View& view : views_) view.camera.request_stop();
    publisher_.close(live_, whole);
  }

  Health final_health() {
    Health last = health(/*whole_time=*/true);
    const std::lock_guard lock(inbox_.mutex);
    for (const View& view : views_) {
      const Camera& camera = view.camera;
      if (stopping && !camera.is_live() && !camera.has_ended()) {
        journal_.write(log::Level::Error, "interrupted at " + camera.source());
        last.complete = false;
      }
      if (const int64_t count = view.perception.recording().count;
          !stopping && options_.limit == 0 && view.frames < count) {
        journal_.warn(camera.source(), "few",
                      fmt::format("it ended after {} frames, but the detections go on to {}", view.frames, count));
      }
    }
    const auto can_confirm = [&](const PerceptionModel& model) { return model.tracking.confirm <= frames_; };
    if (frames_ > 0 && !stopping && std::ranges::none_of(options_.models, can_confirm)) {
      journal_.write(log::Level::Warning, "there were too few frames to confirm an object; try --confirm 1");
    }
    journal_.write(log::Level::Info, to_text(last));
    return last;
  }

  LoopOptions options_;
  Journal journal_{stopping};
  Inbox inbox_;
  Publisher publisher_;
  std::deque<View> views_;
  std::optional<LoadMeter> load_;

  size_t turn_ = 0;
  bool live_ = false;  // Whether any camera is. Then nothing waits for an output.
  int64_t sequence_ = 0;
  int64_t frames_ = 0;
  int64_t missed_ = 0;
  std::array<Histogram, kStages.size()> times_;
  Clock::time_point health_given_;
  Clock::time_point health_logged_;
};

PerceptionLoop::PerceptionLoop(LoopOptions options) : state_(std::make_unique<State>(std::move(options))) {}
PerceptionLoop::~PerceptionLoop() = default;

Health PerceptionLoop::run(const std::function<void(const LoopResult&)>& on_result) { return state_->run(on_result); }

void PerceptionLoop::stop() { state_->stopping = true; }

std::vector<std::filesystem::path> PerceptionLoop::inputs_of(const LoopOptions& options) {
  std::vector<std::filesystem::path> files;
  for (const PerceptionModel& model : options.models) files.push_back(model.detections);
  for (const LoopCamera& camera : options.cameras) {
    for (const auto* inputs : {&camera.source, &camera.right}) {
      for (const media::Source& source : sources_of(*inputs)) files.emplace_back(source.name);
    }
  }
  return files;
}

std::vector<std::filesystem::path> PerceptionLoop::outputs_of(const LoopOptions& options) {
  std::vector<std::filesystem::path> files;
  for (const OutputFile& file : output_files(options)) files.push_back(file.path);
  return files;
}

}  // namespace tercel
