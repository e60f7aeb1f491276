#include "tercel/perception.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "perception/clock.hpp"
#include "perception/detection_file.hpp"
#include "perception/region.hpp"

namespace tercel {
namespace {

using namespace perception;

const std::vector<std::string>& labels_of(const PerceptionModel& model) {
  return model.detector ? model.detector->labels() : model.labels;
}

bool is_class_number(const std::string& name) { return name.size() < 7 && is_digits(name); }

/// Whether the model may give this label.
bool knows(const PerceptionModel& model, const std::string& label) {
  const std::vector<std::string>& labels = labels_of(model);
  return std::ranges::contains(labels, label) || (labels.empty() && is_class_number(label));
}

/// One model's share of the work.
class Lane {
 public:
  explicit Lane(PerceptionModel setup) : model(std::move(setup)), tracker(model.tracking) {
    require((model.detector != nullptr) == model.detections.empty(), "a model is a detector or a file of detections");
    require(model.min_distance <= model.max_distance, "the least distance is above the greatest");
    if (!model.detector) file = std::make_unique<DetectionFile>(model.detections, model.labels);

    const std::vector<std::string>& labels = labels_of(model);
    for (const std::string& name : model.classes) {
      const size_t before = classes_.size();
      for (int index = 0; index < std::ssize(labels); ++index) {
        if (labels[index] == name) classes_.push_back(index);
      }
      if (classes_.size() > before) continue;
      require(is_class_number(name) && (labels.empty() || std::stoul(name) < labels.size()), "`{}` is no class of {}",
              name, model.name.empty() ? "the model" : model.name);
      classes_.push_back(std::stoi(name));
    }
  }

  void submit(const ImageView& frame) const {
    const double threshold = std::min(model.tracking.low_threshold, model.tracking.threshold);
    if (model.detector) model.detector->submit(frame, static_cast<float>(threshold), static_cast<float>(model.iou));
  }

  void collect(int64_t frame_number) {
    detections.clear();
    for (const Detection& found : file ? file->at(frame_number) : model.detector->wait()) {
      if (classes_.empty() || std::ranges::contains(classes_, found.class_id)) detections.push_back(found);
    }
  }

  [[nodiscard]] bool in_range(const Track& track) const {
    return !track.distance ||
           (track.distance->metres >= model.min_distance && track.distance->metres <= model.max_distance);
  }

  PerceptionModel model;
  Tracker tracker;
  std::unique_ptr<DetectionFile> file;
  std::vector<Detection> detections;

 private:
  std::vector<int> classes_;
};

}  // namespace

class Perception::State {
 public:
  State(std::vector<PerceptionModel> models, Scene scene) : region_(scene.region), range_finder_(scene.range) {
    require(!models.empty(), "there is no model");
    for (const auto& entry : scene.range.heights) {
      require(std::ranges::any_of(models, [&](const PerceptionModel& model) { return knows(model, entry.first); }),
              "`{}` has a height, but is the label of no class", entry.first);
    }
    int64_t last = 0;
    for (PerceptionModel& model : models) {
      const auto shares_detector = [&](const Lane& other) {
        return model.detector && other.model.detector == model.detector;
      };
      require(std::ranges::none_of(lanes_, shares_detector), "each of a camera's models needs a detector of its own");
      const Lane& lane = lanes_.emplace_back(std::move(model));
      if (!lane.file) continue;
      recording.first = std::min(recording.first, lane.file->first_frame());
      last = std::max(last, lane.file->last_frame());
    }
    recording.count = last + 1 - recording.first;
    if (scene.range.calibration) measure_ = [this](const Detection& found) { return measure(found); };
  }

  std::span<const Track> process(const ImageView& frame, double time, const ImageView& right, int64_t index) {
    const Clock::time_point start = Clock::now();
    // On a GPU, the models run side by side.
    for (const Lane& lane : lanes_) lane.submit(frame);
    for (Lane& lane : lanes_) lane.collect(recording.first + index);
    const Clock::time_point detected = Clock::now();

    const std::pair size(frame.width, frame.height);
    report = {.detect_ms = milliseconds(detected - start),
              .resized = std::exchange(size_, size).value_or(size) != size,
              .uncalibrated = !range_finder_.look_at(frame, right)};
    tracks_.clear();
    for (size_t number = 0; number < lanes_.size(); ++number) {
      Lane& lane = lanes_[number];
      lane.tracker.set_frame_size(frame.width, frame.height);
      for (Track track : lane.tracker.update(lane.detections, time, measure_)) {
        if (!lane.in_range(track) || !region_.holds(track.box, frame.width, frame.height)) continue;
        // The models take turns in the numbers.
        track.id = (track.id - 1) * std::ssize(lanes_) + static_cast<int64_t>(number) + 1;
        track.model = lane.model.name;
        tracks_.push_back(track);
      }
    }
    report.track_ms = milliseconds(Clock::now() - detected) - report.distance_ms;
    return tracks_;
  }

  Report report;
  Recording recording;

 private:
  std::optional<Distance> measure(const Detection& found) {
    const Clock::time_point start = Clock::now();
    const std::optional<Distance> distance = range_finder_.measure(found.box, found.label);
    report.distance_ms += milliseconds(Clock::now() - start);
    return distance;
  }

  Region region_;
  RangeFinder range_finder_;
  Tracker::Measure measure_;
  std::vector<Lane> lanes_;
  std::optional<std::pair<int, int>> size_;
  std::vector<Track> tracks_;
};

Perception::Perception(std::vector<PerceptionModel> models, Scene scene)
    : state_(std::make_unique<State>(std::move(models), std::move(scene))) {}
Perception::Perception(Perception&& other) noexcept = default;
Perception& Perception::operator=(Perception&& other) noexcept = default;
Perception::~Perception() = default;

std::span<const Track> Perception::process(const FrameView& frame, double time, const FrameView& right, int64_t index) {
  return state_->process(frame, time, right, index);
}

const Perception::Report& Perception::report() const { return state_->report; }
Perception::Recording Perception::recording() const { return state_->recording; }

}  // namespace tercel
