#include "media/frames.hpp"

#include "base/fail.hpp"
#include "base/log.hpp"

namespace tercel::media {

using Kind = Source::Kind;

FrameReader::FrameReader(std::vector<Source> sources)
    : sources_(std::move(sources)), decoder_([this](const std::stop_token& stop) { read_all(stop); }) {}

std::optional<Frame> FrameReader::next(bool (*give_up)()) {
  constexpr std::chrono::milliseconds kGlance(200);
  std::unique_lock lock(mutex_);
  while (!changed_.wait_for(lock, kGlance, [&] { return finished_ || !ready_.empty(); })) {
    if (give_up != nullptr && give_up()) break;
  }
  if (ready_.empty()) return std::nullopt;
  Frame frame = std::move(ready_.front());
  ready_.pop_front();
  changed_.notify_all();
  return frame;
}

void FrameReader::read_all(const std::stop_token& stop) {
  for (size_t source = 0; source < sources_.size() && !stop.stop_requested(); ++source) {
    const std::string& name = sources_[source].name;
    try {
      if (sources_[source].kind == Kind::Image) {
        offer({.source = source, .image = read_image(name)}, stop);
      } else {
        within(name, [&] { read_video(source, stop); });
      }
    } catch (const std::exception& error) {
      offer({.source = source, .error = error.what()}, stop);
    }
  }
  const std::lock_guard lock(mutex_);
  finished_ = true;
  changed_.notify_all();
}

void FrameReader::read_video(size_t source, const std::stop_token& stop) {
  const std::string& name = sources_[source].name;
  const auto video = open_video(sources_[source], {stop});
  const int64_t count = video->frame_count();
  const double rate = video->frame_rate() > 0 ? video->frame_rate() : kUsualFrameRate;

  int64_t index = 0;
  for (; std::optional<Picture> picture = video->next(); ++index) {
    if (picture->image) {
      offer({source, index, count, rate, std::move(*picture->image)}, stop);
    } else {
      offer({.source = source, .error = fmt::format("{}, frame {}: {}", name, index, picture->damage)}, stop);
    }
    if (stop.stop_requested()) return;
  }
  require(index > 0, "it holds no frame that can be decoded");
  // Some containers only estimate their length, so this cannot be an error.
  if (index + 1 < count) log::warning("{}: ended after {} of {} frames; it may be damaged", name, index, count);
}

void FrameReader::offer(Frame frame, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (sources_[frame.source].kind == Kind::Camera && frame.error.empty()) {
    std::erase_if(ready_, [&](const Frame& stale) { return stale.source == frame.source; });
  }
  changed_.wait(lock, stop, [&] { return ready_.size() < kFramesAhead; });
  ready_.push_back(std::move(frame));
  changed_.notify_all();
}

}  // namespace tercel::media
