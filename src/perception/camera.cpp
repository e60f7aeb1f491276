#include "perception/camera.hpp"

#include "base/fail.hpp"

namespace tercel::perception {

Camera::Camera(const LoopCamera& setup, Feed::Options left, double budget, Inbox& inbox, Journal& journal)
    : left_(left, inbox, journal),
      side_by_side_(setup.side_by_side),
      skew_(setup.skew),
      timeout_(duration_of(left.timeout)),
      budget_(duration_of(budget)),
      inbox_(inbox),
      journal_(journal) {
  if (setup.right.empty()) return;
  constexpr size_t kPartners = 4;  // The left frames may be the later ones.
  left.inputs = setup.right;
  left.live_frames = kPartners;
  right_ = std::make_unique<Feed>(std::move(left), inbox, journal);
}

void Camera::start() {
  heard_ = inbox_.start;
  left_.start();
  if (right_) right_->start();
}

void Camera::request_stop() {
  left_.request_stop();
  if (right_) right_->request_stop();
}

std::optional<Sight> Camera::poll() {
  if (!left_.state.failure.empty()) throw Error(left_.state.failure);
  if (right_ && !right_->state.failure.empty()) throw Error(right_->state.failure);
  if (left_.state.shots.empty()) return silence();

  Sight sight{.live = is_live(), .frame_rate = left_.state.frame_rate};
  const Shot& next = left_.state.shots.front();
  if (right_ && !next.outage && !find_partner(next, sight)) return std::nullopt;
  Shot& shot = sight.shot = left_.take();
  if (!shot.index) {
    begin_outage(*shot.outage, shot.cause);
    told_ = {};
    return silence();
  }
  heard_ = Clock::now();
  time_ = shot.time;
  if (shot.outage) return sight;
  if (std::exchange(outage_, std::nullopt) && started_)
    journal_.write(log::Level::Info, source() + ": pictures are back");
  started_ = true;
  set_views(sight);
  return sight;
}

/// Returns false if it is too early to tell.
bool Camera::find_partner(const Shot& shot, Sight& sight) {
  // Two cameras that run freely at one rate are always within half a frame of each other.
  const double skew = skew_ > 0 ? skew_ : 0.501 / sight.frame_rate;
  const std::deque<Shot>& others = right_->state.shots;
  const auto apart = [&](size_t other) { return std::abs(others[other].time - shot.time); };
  while (!others.empty() && (others[0].outage || others[0].time < shot.time - skew ||
                             (others.size() > 1 && !others[1].outage && apart(1) < apart(0)))) {
    right_->take();
  }
  // A recording can wait for a frame that may be nearer.
  const bool more = !right_->state.ended;
  if (more && !sight.live && !right_->can_stall() && others.size() == 1 && others[0].time < shot.time - 1e-6)
    return false;
  if (!others.empty() && apart(0) <= skew) {
    sight.right_image = others[0].image;
  } else if (others.empty() && more) {
    if (!pairing_since_) pairing_since_ = Clock::now();
    const bool bounded = sight.live || right_->can_stall();
    if (!bounded || Clock::now() - *pairing_since_ < (sight.live ? duration_of(skew) : timeout_)) return false;
  }
  pairing_since_.reset();
  sight.unpaired = !sight.right_image;
  if (sight.unpaired) {
    ++unpaired_;
    journal_.warn(right_->name(), "unpaired",
                  fmt::format("no picture within {:.0f} ms of the left frame {}", 1000 * skew, *shot.index));
  }
  return true;
}

void Camera::set_views(Sight& sight) const {
  if (sight.shot.image) sight.left = sight.shot.image->view();
  if (sight.right_image) sight.right = sight.right_image->view();
  if (!side_by_side_ || sight.left.width < 2) return;
  const int whole = sight.left.width;
  sight.left.stride = ptrdiff_t{whole} * media::Image::kChannels;
  sight.left.width = whole / 2;
  sight.right = sight.left;
  sight.right.pixels += ptrdiff_t{whole - whole / 2} * media::Image::kChannels;
}

void Camera::begin_outage(Outage outage, std::string cause) {
  if (!outage_ && started_) ++outages_;
  outage_ = {outage, std::move(cause)};
}

std::optional<Sight> Camera::silence() {
  const Clock::time_point now = Clock::now();
  if (!outage_ && left_.can_stall() && !left_.state.ended && now - heard_ > timeout_) {
    begin_outage(started_ ? Outage::Stalled : Outage::Opening, started_ ? media::Stalled().what() : "no picture yet");
    journal_.warn(source(), "silent", outage_->cause);
    told_ = {};
  }
  if (!outage_ || now - told_ < budget_) return std::nullopt;
  told_ = outage_->captured = now;
  outage_->time = is_live() ? seconds(now - inbox_.start) : time_;
  return Sight{.shot = *outage_, .live = is_live()};
}

void Camera::report(Health& health) const {
  health.dropped += left_.state.dropped;
  health.outages += outages_;
  health.unpaired += unpaired_;
  for (const Feed* feed : std::initializer_list<const Feed*>{&left_, right_.get()}) {
    if (feed == nullptr) continue;
    health.corrupt += feed->state.corrupt;
    health.reopened += feed->state.reopened;
    health.complete = health.complete && feed->state.complete;
  }
}

}  // namespace tercel::perception
