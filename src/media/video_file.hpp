#pragma once

#include <filesystem>
#include <memory>

#include "media/opencv.hpp"

namespace tercel::media {

/// A video that takes its name only once it is complete, so that a failure leaves an older file as it was.
class VideoFile {
 public:
  VideoFile(std::filesystem::path path, int width, int height, double frame_rate);
  VideoFile(const VideoFile&) = delete;
  VideoFile& operator=(const VideoFile&) = delete;

  void write(const Image& frame);
  void finish();

 private:
  struct Draft {
    std::filesystem::path path;
    ~Draft();
  };

  std::filesystem::path path_;
  Draft draft_;
  std::unique_ptr<VideoWriter> writer_;
};

}  // namespace tercel::media
