#include "tercel/tracker.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "base/fail.hpp"
#include "perception/assignment.hpp"
#include "perception/boxes.hpp"
#include "perception/motion.hpp"

namespace tercel {
namespace {

using namespace perception;

/// When a detection may be paired with an object's predicted box.
struct Gate {
  float iou = 0;
  float reach = 0;  ///< Both boxes are first grown on each side by this share of the object's size.
};
constexpr Gate kStrongGate{0.35F};
constexpr Gate kWeakGate{0.5F};
constexpr Gate kNewGate{0.3F};
constexpr Gate kSwerveGate{0.4F, 0.5F};

constexpr float kOtherClass = 0.5F;  // What a pair's gain is worth if the classes differ.
constexpr float kTwin = 0.8F;        // The IoU from which boxes of two classes are one object.

/// The classes of an object's detections, weighted by score. Old votes fade, so that a lasting change wins.
class Votes {
 public:
  void add(int class_id, float score) {
    constexpr float kKept = 0.9F;
    for (Vote& vote : votes_) vote.weight *= kKept;
    auto vote = std::ranges::find(votes_, class_id, &Vote::class_id);
    if (vote == votes_.end()) *(vote = votes_.end() - 1) = {class_id};
    vote->weight += std::max(score, 0.01F);
    std::ranges::sort(votes_, std::greater(), &Vote::weight);
  }
  [[nodiscard]] int winner() const { return votes_.front().class_id; }

 private:
  struct Vote {
    int class_id = 0;
    float weight = 0;
  };
  std::array<Vote, 4> votes_;
};

struct Object {
  BoxMotion motion;
  Votes votes;
  Approach approach;
  Approach looming;  ///< Of the inverse of its height, which is its distance but for a factor.
  int64_t id = 0;    ///< Zero until it is confirmed.
  int64_t hits = 0;
  int64_t misses = 0;  ///< Frames since its last detection.
  double seen = 0;     ///< The time of that detection.
  float score = 0;
};

using Candidates = std::vector<const Detection*>;

/// The candidates are in the order of their left edges.
std::span<const Detection* const> starting_within(const Candidates& candidates, float from, float to) {
  const auto left = [](const Detection* found) { return found->box.left; };
  return {std::ranges::lower_bound(candidates, from, {}, left), std::ranges::upper_bound(candidates, to, {}, left)};
}

bool is_usable(const Rect& box) {
  return box.width > 0 && box.height > 0 && std::isfinite(box.left + box.top + area(box));
}

}  // namespace

/// The first three stages are ByteTrack's (Zhang et al., 2022). The last catches an object that has left its course.
class Tracker::State {
 public:
  explicit State(const TrackerOptions& options) : options_(options) {
    require(options.confirm >= 1 && options.coast >= 0 && options.memory >= 0,
            "a tracker's confirm is 1 or more, and its coast and memory are 0 or more");
    options_.low_threshold = std::min(options.low_threshold, options.threshold);
    options_.memory = std::max(options.memory, options.coast);
  }

  void set_frame_size(int width, int height) {
    if (width != width_ || height != height_) objects_.clear();
    width_ = width;
    height_ = height;
  }

  std::span<const Track> update(std::span<const Detection> detections, double time, const Measure& measure) {
    if (!std::isfinite(time) || time < time_) fail("a tracker's time must not fall, but {} follows {}", time, time_);
    predict(time);
    sort_by_strength(detections);

    const auto just_seen = [](const Object& object) { return object.id != 0 && object.misses == 1; };
    match(strong_, kStrongGate, measure, [](const Object& object) { return object.id != 0; });
    match(weak_, kWeakGate, measure, just_seen);
    match(strong_, kNewGate, measure, [](const Object& object) { return object.id == 0; });
    match(strong_, kSwerveGate, measure, just_seen);
    std::erase_if(objects_, [](const Object& object) { return object.id == 0 && object.misses > 0; });
    std::ranges::sort(strong_);  // Ids are given in the detector's order.
    for (const Detection* found : strong_) note(objects_.emplace_back(BoxMotion(found->box)), *found, measure);

    tracks_.clear();
    for (Object& object : objects_) {
      if (object.id == 0 && object.hits >= options_.confirm) object.id = ++last_id_;
      if (object.id != 0 && (object.misses == 0 || coasts(object))) give_out(object);
    }
    return tracks_;
  }

 private:
  static constexpr double kRounding = 1e-6;  // Of times that are sums of frames.

  void predict(double time) {
    std::erase_if(objects_, [&](const Object& object) {
      // One frame's wait is no absence, unless it is a long one.
      return time - object.seen >
             std::max(options_.memory, object.misses == 0 ? TrackerOptions().memory : 0) + kRounding;
    });
    for (Object& object : objects_) {
      object.motion.predict(time - time_, /*detected=*/object.misses == 0);
      object.approach.predict(time - time_);
      object.looming.predict(time - time_);
      ++object.misses;
    }
    time_ = time;
  }

  [[nodiscard]] bool is_strong(float score) const { return score >= static_cast<float>(options_.threshold); }

  /// Both lists run from left to right, so that a box need only be compared with those near it.
  void sort_by_strength(std::span<const Detection> detections) {
    usable_.clear();
    widest_ = 0;
    for (const Detection& found : detections) {
      if (!(found.score >= static_cast<float>(options_.low_threshold)) || !is_usable(found.box)) continue;
      usable_.push_back(&found);
      widest_ = std::max(widest_, found.box.width);
    }
    std::ranges::sort(usable_, {}, [](const Detection* found) { return std::pair(found->box.left, found); });
    strong_.clear();
    weak_.clear();
    for (const Detection* found : usable_) {
      if (!has_better_twin(*found)) (is_strong(found->score) ? strong_ : weak_).push_back(found);
    }
  }

  /// A detector that is torn between two classes gives the box twice.
  [[nodiscard]] bool has_better_twin(const Detection& found) const {
    const float reach = found.box.width * (1 / kTwin - 1);
    return std::ranges::any_of(
        starting_within(usable_, found.box.left - reach, found.box.left + reach), [&](const Detection* other) {
          return other->class_id != found.class_id && std::pair(other->score, &found) > std::pair(found.score, other) &&
                 iou(other->box, found.box) > kTwin;
        });
  }

  /// Gives the objects that are `wanted` and still unseen the best of the candidates, and removes those.
  template <typename Wanted>
  void match(Candidates& candidates, Gate gate, const Measure& measure, Wanted wanted) {
    rows_.clear();
    assignment_.start(static_cast<int>(candidates.size()));
    for (Object& object : objects_) {
      if (object.misses == 0 || !wanted(object)) continue;
      rows_.push_back(&object);
      allow_pairs(object, candidates, gate);
    }
    const std::span<const int> chosen = assignment_.solve();
    for (size_t row = 0; row < rows_.size(); ++row) {
      if (chosen[row] == Assignment::kNone) continue;
      const Detection& found = *std::exchange(candidates[chosen[row]], nullptr);
      rows_[row]->motion.update(found.box);
      note(*rows_[row], found, measure);
    }
    std::erase(candidates, nullptr);
  }

  void allow_pairs(const Object& object, const Candidates& candidates, Gate gate) {
    const Rect expected = object.motion.box();
    const auto reach = [&](const Kalman& position, float size) {
      // A new object's speed is unknown, so it gets room for how far it may have gone.
      const bool fresh = object.id == 0 || object.hits == 1;
      return fresh ? std::min(static_cast<float>(std::sqrt(position.variance)), size) : gate.reach * size;
    };
    const float x = reach(object.motion.x(), expected.width);
    const float y = reach(object.motion.y(), expected.height);
    const Rect wide = grown(expected, x, y);
    for (const Detection* const& found :
         starting_within(candidates, wide.left - x - widest_, wide.left + wide.width + x)) {
      const float gain = iou(wide, grown(found->box, x, y)) - gate.iou;
      const auto column = static_cast<int>(&found - candidates.data());
      if (gain > 0) assignment_.allow(column, found->class_id == object.votes.winner() ? gain : gain * kOtherClass);
    }
    assignment_.end_row();
  }

  void note(Object& object, Detection found, const Measure& measure) {
    ++object.hits;
    object.misses = 0;
    object.seen = time_;
    object.score = found.score;
    object.votes.add(found.class_id, found.score);
    labels_.try_emplace(found.class_id, found.label);

    if (shows_whole_height(found.box, height_)) {
      // As if it were 1.5 m tall before a focal length of 1000 pixels. The factor cancels in the time to contact.
      const float range = 1500 / found.box.height;
      const auto sigma = static_cast<float>(range * height_jitter(found.box.height));
      object.looming.update({.metres = range, .sigma = sigma, .method = Distance::Method::Size});
    }
    if (!measure) return;
    found.class_id = object.votes.winner();
    found.label = labels_.at(found.class_id);
    if (const std::optional<Distance> distance = measure(found)) object.approach.update(*distance);
  }

  [[nodiscard]] Rect visible_part(const Rect& box) const {
    return width_ > 0 ? intersection(box, {0, 0, static_cast<float>(width_), static_cast<float>(height_)}) : box;
  }

  /// An object that faded, is new, or is on its way out of the frame has more likely gone than been missed.
  [[nodiscard]] bool coasts(const Object& object) const {
    constexpr int kHitsPerMiss = 4;
    const bool in_time =
        time_ - object.seen <= options_.coast + kRounding || (object.misses == 1 && options_.coast > 0);
    const Rect box = object.motion.box();
    return in_time && is_strong(object.score) && kHitsPerMiss * object.misses < object.hits &&
           area(visible_part(box)) > 0.75F * area(box);
  }

  void give_out(const Object& object) {
    const int class_id = object.votes.winner();
    const std::optional<Distance> distance = object.approach.distance();
    tracks_.push_back({.id = object.id,
                       .class_id = class_id,
                       .label = labels_.at(class_id),
                       .score = object.score,
                       .box = visible_part(object.motion.box()),
                       .velocity_x = static_cast<float>(object.motion.x().rate),
                       .velocity_y = static_cast<float>(object.motion.y().rate),
                       .coasting = object.misses > 0,
                       .distance = distance,
                       .closing_speed = object.approach.closing_speed(),
                       .time_to_contact = (distance ? object.approach : object.looming).time_to_contact()});
  }

  TrackerOptions options_;
  int width_ = 0;
  int height_ = 0;
  double time_ = -std::numeric_limits<double>::infinity();
  int64_t last_id_ = 0;
  std::vector<Object> objects_;  // Oldest first, which is the order of their ids.
  std::map<int, std::string> labels_;
  Candidates usable_;
  float widest_ = 0;
  Candidates strong_;
  Candidates weak_;
  std::vector<Object*> rows_;
  Assignment assignment_;
  std::vector<Track> tracks_;
};

Tracker::Tracker(const TrackerOptions& options) : state_(std::make_unique<State>(options)) {}
Tracker::Tracker(Tracker&& other) noexcept = default;
Tracker& Tracker::operator=(Tracker&& other) noexcept = default;
Tracker::~Tracker() = default;

void Tracker::set_frame_size(int width, int height) { state_->set_frame_size(width, height); }

std::span<const Track> Tracker::update(std::span<const Detection> detections, double time, const Measure& measure) {
  return state_->update(detections, time, measure);
}

}  // namespace tercel
