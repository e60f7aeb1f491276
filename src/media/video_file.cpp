#include "media/video_file.hpp"

#include <unistd.h>

#include "base/fail.hpp"
#include "base/files.hpp"

namespace tercel::media {

namespace fs = std::filesystem;

// FFmpeg chooses the container by the extension, so the draft keeps it.
VideoFile::VideoFile(fs::path path, int width, int height, double frame_rate)
    : path_(std::move(path)),
      draft_(fs::absolute(path_).replace_filename(fmt::format(".tercel-{}{}", ::getpid(), extension_of(path_)))),
      writer_(within(path_.string(), [&] { return opencv().create_video(draft_, width, height, frame_rate); })) {}

VideoFile::~VideoFile() {
  writer_.reset();
  std::error_code ignored;
  fs::remove(draft_, ignored);
}

void VideoFile::write(const Image& frame) {
  within(path_.string(), [&] { writer_->write(frame); });
}

void VideoFile::finish() {
  writer_.reset();
  // OpenCV does not tell when it fails to write.
  require(fs::space(draft_).available > 0, "cannot write {}: the disk is full", path_.string());
  fs::rename(draft_, path_);
}

}  // namespace tercel::media
