#include "drawings.hpp"

#include "base/fail.hpp"
#include "base/files.hpp"
#include "command.hpp"
#include "media/opencv.hpp"
#include "output.hpp"

namespace tercel::cli {
namespace {

namespace fs = std::filesystem;
using Kind = media::Source::Kind;

fs::path name_for(const media::Source& source) {
  if (source.kind == Kind::Stream) return "stream.mp4";
  fs::path name = fs::path(source.name).filename();
  if (source.kind != Kind::Image) return extension_of(name) == ".mp4" ? name : name += ".mp4";
  const std::string extension = extension_of(name);
  return extension == ".jpg" || extension == ".jpeg" || extension == ".png" ? name : name += ".png";
}

std::vector<fs::path> files_for(const std::vector<media::Source>& sources, const fs::path& output) {
  const bool image = media::has_image_extension(output);
  if (fs::is_directory(output) || (!image && !media::has_video_extension(output))) {
    std::vector<fs::path> files;
    files.reserve(sources.size());
    for (const media::Source& source : sources) files.push_back(output / name_for(source));
    return files;
  }
  if (sources.size() != 1) throw UsageError(fmt::format("-o: {} inputs need a folder, not one file", sources.size()));
  if (image != (sources.front().kind == Kind::Image)) {
    throw UsageError(image ? "-o: a video's drawing is a video, such as out.mp4"
                           : "-o: an image's drawing is an image, such as out.jpg");
  }
  return {output};
}

}  // namespace

Drawings::Drawings(const std::vector<media::Source>& sources, const fs::path& output) {
  if (output.empty()) return;
  files_ = files_for(sources, output);
  std::vector<fs::path> inputs;
  inputs.reserve(sources.size());
  for (const media::Source& source : sources) inputs.emplace_back(source.name);
  protect_inputs(files_, inputs);
  within("-o", media::opencv);
}

void Drawings::add(media::Frame& frame, std::span<const Detection> detections) {
  if (files_.empty()) return;
  if (frame.source != video_source_) finish();
  const fs::path& file = files_[frame.source];
  if (!video_) make_folder(file.parent_path());
  media::opencv().draw(frame.image, detections);
  if (frame.rate == 0) return media::write_image(file, frame.image);
  if (!video_) video_.emplace(file, frame.image.width(), frame.image.height(), frame.rate);
  video_source_ = frame.source;
  video_->write(frame.image);
}

void Drawings::finish() {
  if (video_) video_->finish();
  video_.reset();
}

}  // namespace tercel::cli
