#include "perception/feed.hpp"

#include <algorithm>
#include <cstring>

#include "base/fail.hpp"
#include "media/opencv.hpp"

namespace tercel::perception {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Kind = media::Source::Kind;

constexpr size_t kFramesAhead = 2;
constexpr auto kBeforeReopening = 250ms;

class BlankFrames final : public media::VideoReader {
 public:
  explicit BlankFrames(int64_t count) : left_(count) {}
  std::optional<media::Picture> next() override { return left_-- > 0 ? std::optional(media::Picture{}) : std::nullopt; }

 private:
  int64_t left_;
};

}  // namespace

std::vector<media::Source> sources_of(const std::vector<std::string>& inputs) {
  std::vector<media::Source> sources;
  for (const std::string& input : inputs) {
    std::vector<media::Source> listed = media::list_sources({input});
    // A folder of frames may also hold the video that was drawn from them.
    if (std::ranges::any_of(listed, &media::Source::is_image))
      std::erase_if(listed, std::not_fn(&media::Source::is_image));
    std::ranges::sort(listed,
                      [](const auto& a, const auto& b) { return ::strverscmp(a.name.c_str(), b.name.c_str()) < 0; });
    sources.append_range(listed);
  }
  require(sources.size() == 1 || std::ranges::all_of(sources, &media::Source::is_image),
          "a camera's source is one video, device or stream, or else images");
  return sources;
}

Feed::Feed(Options options, Inbox& inbox, Journal& journal)
    : options_(std::move(options)),
      sources_(sources_of(options_.inputs)),
      name_(options_.name),
      inbox_(inbox),
      journal_(journal) {
  if (!sources_.empty()) {
    const media::Source& first = sources_.front();
    name_ = sources_.size() > 1 ? options_.inputs.front() : first.name;
    live_ = first.is_live();
    can_stall_ = live_ || fs::is_fifo(first.name);
    require(!first.is_image() || fs::exists(first.name), "{}: No such file or directory", first.name);
    if (!first.is_image()) within(name_, media::opencv);
  }
  state.live = live_ = options_.live.value_or(live_);
}

void Feed::start() {
  thread_ = std::jthread([this](const std::stop_token& stop) { work(stop); });
}

Shot Feed::take() {
  Shot shot = std::move(state.shots.front());
  state.shots.pop_front();
  inbox_.changed.notify_all();
  return shot;
}

std::unique_ptr<media::VideoReader> Feed::open(const std::stop_token& stop) const {
  if (sources_.empty()) return std::make_unique<BlankFrames>(options_.blank_frames);
  if (sources_.front().is_image()) return media::open_images(sources_);
  // Reopening costs a source a second or so, and a short stall may pass by itself.
  const auto patience = std::chrono::ceil<std::chrono::milliseconds>(duration_of(std::max(2.0, 2 * options_.timeout)));
  return media::open_video(sources_.front(), {stop, patience, options_.live});
}

void Feed::work(const std::stop_token& stop) {
  std::string failure;
  for (bool again = false; !stop.stop_requested(); again = true) {
    Shot trouble{Outage::Ended, "it has ended"};
    try {
      const std::unique_ptr<media::VideoReader> reader = open(stop);
      live_ = options_.live.value_or(reader->is_live());
      if (const std::lock_guard lock(inbox_.mutex); again) ++state.reopened;
      read(*reader, stop);
    } catch (const media::UnusableSource& error) {
      failure = error.what();
    } catch (const media::Stalled& error) {
      trouble = {Outage::Stalled, error.what()};
    } catch (const std::exception& error) {
      trouble = {Outage::Unavailable, error.what()};
    }
    const bool reopens = live_ && can_stall_ && sources_.front().kind != Kind::Video;
    const bool over = !reopens && trouble.outage == Outage::Ended;
    if (!reopens && index_ == 0 && !sources_.empty() && failure.empty())
      failure = over ? "it holds no frame" : trouble.cause;
    if (stop.stop_requested() || over || !failure.empty()) break;
    journal_.warn(name_, trouble.cause, trouble.cause + (reopens ? "; reopening it" : ""));
    trouble.captured = Clock::now();
    offer(std::move(trouble), stop);
    if (!reopens) break;
    sleep_until(Clock::now() + kBeforeReopening, stop);
  }
  const std::lock_guard lock(inbox_.mutex);
  state.ended = true;
  if (!failure.empty()) state.failure = fmt::format("{}: {}", name_, failure);
  inbox_.changed.notify_all();
}

void Feed::read(media::VideoReader& reader, const std::stop_token& stop) {
  const double stated = options_.frame_rate > 0 ? options_.frame_rate : reader.frame_rate();
  const double frame_rate = stated > 0 ? stated : media::kUsualFrameRate;
  {
    const std::lock_guard lock(inbox_.mutex);
    state.frame_rate = frame_rate;
    state.live = live_;
  }
  while (!stop.stop_requested()) {
    std::optional<media::Picture> picture = reader.next();
    if (!picture) {
      // Some containers only estimate their length, so this cannot be an error.
      if (live_ || index_ + 1 >= reader.frame_count()) return;
      return journal_.warn(name_, "short",
                           fmt::format("ended after {} of {} frames; it may be damaged", index_, reader.frame_count()));
    }
    advance_time(*picture, frame_rate);
    if (live_ && !can_stall_) sleep_until(picture->captured = inbox_.start + duration_of(time_), stop);
    Shot shot{{}, picture->damage, std::move(picture->image), index_++, time_, picture->captured, Clock::now()};
    if (!shot.cause.empty()) {
      shot.outage = Outage::Corrupt;
      journal_.warn(name_, "corrupt", fmt::format("frame {}: {}", *shot.index, shot.cause));
    }
    offer(std::move(shot), stop);
  }
}

void Feed::advance_time(const media::Picture& picture, double frame_rate) {
  if (live_ && can_stall_) {
    time_ = std::max(time_, seconds(picture.captured - inbox_.start));
    return;
  }
  // A recording's own times hold where it has them, and they go forwards.
  double step = 1 / frame_rate;
  if (options_.frame_rate == 0 && picture.time && source_time_ && *picture.time > *source_time_)
    step = *picture.time - *source_time_;
  if (picture.time || source_time_) source_time_ = picture.time ? *picture.time : *source_time_ + step;
  if (index_ > 0) time_ += step;
}

void Feed::offer(Shot shot, const std::stop_token& stop) {
  std::unique_lock lock(inbox_.mutex);
  if (shot.outage == Outage::Corrupt) ++state.corrupt;
  if (shot.outage && !live_) state.complete = false;
  if (live_) {
    // News of an outage gives way only to the same news.
    const auto alike = [&](const Shot& other) { return other.outage == shot.outage; };
    if (std::cmp_greater_equal(std::ranges::count_if(state.shots, alike), options_.live_frames)) {
      state.shots.erase(std::ranges::find_if(state.shots, alike));
      if (!shot.outage) ++state.dropped;
    }
  } else {
    inbox_.changed.wait(lock, stop, [&] { return state.shots.size() < kFramesAhead; });
  }
  state.shots.push_back(std::move(shot));
  lock.unlock();
  inbox_.changed.notify_all();
}

void Feed::sleep_until(Clock::time_point time, const std::stop_token& stop) {
  std::unique_lock lock(inbox_.mutex);
  inbox_.changed.wait_until(lock, stop, time, [] { return false; });
}

}  // namespace tercel::perception
