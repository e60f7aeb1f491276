#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "media/frames.hpp"
#include "media/video_file.hpp"
#include "tercel/detection.hpp"

namespace tercel::cli {

/// The annotated images and videos that `-o` asks for.
class Drawings {
 public:
  /// `output` is a file for a single source, or a folder, or empty for no drawings. Throws before any work is done
  /// if a drawing would replace a source or another drawing.
  Drawings(const std::vector<media::Source>& sources, const std::filesystem::path& output);

  void add(media::Frame& frame, std::span<const Detection> detections);
  /// Completes the last video.
  void finish();

 private:
  std::vector<std::filesystem::path> files_;  // For each source.
  std::optional<media::VideoFile> video_;
  size_t video_source_ = 0;
};

}  // namespace tercel::cli
