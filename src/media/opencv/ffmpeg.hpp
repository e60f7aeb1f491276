#pragma once

#include <array>
#include <string_view>

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
}

#include "base/fail.hpp"
#include "media/opencv/owned.hpp"

namespace tercel::media {

/// Throws if FFmpeg's `status` is an error.
inline void check(int status, std::string_view failure) {
  if (status >= 0) return;
  std::array<char, AV_ERROR_MAX_STRING_SIZE> cause{};
  av_strerror(status, cause.data(), cause.size());
  fail("{}: {}", failure, cause.data());
}

}  // namespace tercel::media
