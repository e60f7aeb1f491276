#include "media/frames.hpp"

#include <algorithm>
#include <set>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "media/opencv.hpp"

namespace tercel::media {
namespace {

namespace fs = std::filesystem;
using Kind = Source::Kind;

constexpr double kUsualFrameRate = 30;

Source file_source(const fs::path& path) {
  return {path.string(), has_video_extension(path) ? Kind::Video : Kind::Image};
}

std::set<fs::path> media_in(const fs::path& folder) {
  std::set<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const fs::path& path = entry.path();
    if (path.filename().string().starts_with('.') || entry.is_directory()) continue;
    if (has_image_extension(path) || has_video_extension(path)) files.insert(path);
  }
  require(!files.empty(), "{}: no images or videos in this folder", folder.string());
  return files;
}

}  // namespace

bool has_video_extension(const fs::path& path) {
  static const std::set<std::string> known{".3gp", ".avi",   ".flv",  ".gif",  ".h264", ".h265", ".hevc", ".m2ts",
                                           ".m4v", ".mjpeg", ".mjpg", ".mkv",  ".mov",  ".mp4",  ".mpeg", ".mpg",
                                           ".mts", ".ogv",   ".ts",   ".webm", ".wmv",  ".y4m"};
  return known.contains(extension_of(path));
}

std::vector<Source> list_sources(const std::vector<std::string>& inputs) {
  std::vector<Source> sources;
  for (const std::string& input : inputs) {
    std::error_code unreadable;  // Reported when the source is opened.
    const fs::file_status status = fs::status(input, unreadable);
    const bool number = !input.empty() && input.find_first_not_of("0123456789") == std::string::npos;
    if (fs::is_directory(status)) {
      for (const fs::path& file : media_in(input)) sources.push_back(file_source(file));
    } else if (fs::is_character_file(status)) {
      sources.push_back({input, Kind::Camera});
    } else if (!fs::exists(status) && number) {
      sources.push_back({"/dev/video" + input, Kind::Camera});
    } else if (!fs::exists(status) && input.find("://") != std::string::npos) {
      sources.push_back({input, Kind::Stream});
    } else {
      sources.push_back(file_source(input));
    }
  }
  return sources;
}

FrameReader::FrameReader(std::vector<Source> sources)
    : sources_(std::move(sources)), decoder_([this](const std::stop_token& stop) { read_all(stop); }) {}

std::optional<Frame> FrameReader::next() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return finished_ || !ready_.empty(); });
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
  const auto& [name, kind] = sources_[source];
  require(kind != Kind::Video || fs::exists(name), "No such file or directory");
  // FFmpeg would take what precedes a colon in a relative path for a protocol.
  const std::string address = kind == Kind::Video ? fs::absolute(name).string() : name;
  const auto video = kind == Kind::Camera ? opencv().open_camera(address) : opencv().open_video(address);
  const int64_t count = video->frame_count();
  const double rate = video->frame_rate() > 0 ? video->frame_rate() : kUsualFrameRate;

  int64_t index = 0;
  while (std::optional<Image> image = video->next()) {
    offer({source, index++, count, rate, std::move(*image)}, stop);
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
