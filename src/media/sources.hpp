#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "media/video_reader.hpp"

namespace tercel::media {

struct Source {
  enum class Kind : uint8_t { Image, Video, Camera, Stream };

  std::string name;  ///< A path; for a stream, as much of its address as may be shown.
  Kind kind = Kind::Image;
  std::string address;  ///< A stream's address, GStreamer pipeline or named pipe. It may hold a password.

  [[nodiscard]] bool is_image() const { return kind == Kind::Image; }
  [[nodiscard]] bool is_live() const { return kind == Kind::Camera || kind == Kind::Stream; }
};

bool has_video_extension(const std::filesystem::path& path);

/// Understands files, folders (their images and videos, by name), numbered images as in `%06d.jpg`, camera numbers and
/// devices, stream addresses, pipes and GStreamer pipelines.
std::vector<Source> list_sources(const std::vector<std::string>& inputs);

/// Opens anything but an image. Errors do not name the source.
std::unique_ptr<VideoReader> open_video(const Source& source, const ReadOptions& options);

/// Images as the frames of a video.
std::unique_ptr<VideoReader> open_images(std::vector<Source> images);

/// `text` with stars for what may be secret in an address or pipeline: its user, password and parameters' values.
std::string without_secrets(std::string_view text);

}  // namespace tercel::media
