#include "media/video_file.hpp"

#include <random>

#include "base/fail.hpp"
#include "base/files.hpp"

namespace tercel::media {

namespace fs = std::filesystem;

// FFmpeg chooses the container by the extension, so the draft keeps it.
VideoFile::VideoFile(fs::path path, int width, int height, double frame_rate)
    : path_(std::move(path)),
      draft_(fs::absolute(path_).replace_filename(
          fmt::format(".tercel-{:08x}{}", std::random_device()(), extension_of(path_)))),
      writer_(within(path_.string(), [&] { return opencv().create_video(draft_.path, width, height, frame_rate); })) {}

VideoFile::Draft::~Draft() {
  std::error_code ignored;
  fs::remove(path, ignored);
}

void VideoFile::write(const Image& frame) {
  within(path_.string(), [&] { writer_->write(frame); });
}

void VideoFile::finish() {
  within(path_.string(), [&] { writer_->finish(); });
  fs::rename(draft_.path, path_);
}

}  // namespace tercel::media
