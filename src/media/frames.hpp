#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "media/sources.hpp"

namespace tercel::media {

struct Frame {
  size_t source = 0;  ///< Its place in the list of sources.
  int64_t index = 0;  ///< Its place in the source.
  int64_t count = 1;  ///< Of the source's frames; zero if unknown.
  double rate = 0;    ///< Frames a second; zero for a still image.
  Image image;
  std::string error;  ///< If not empty, why there is no image.
};

/// Decodes the sources in order on a thread of its own, a little ahead of the caller.
/// A camera's frames are dropped when the caller lags, so that each result is about the present.
class FrameReader {
 public:
  explicit FrameReader(std::vector<Source> sources);

  /// Waits for the next frame. Empty at the end, or if `give_up` says so during a long wait.
  std::optional<Frame> next(bool (*give_up)() = nullptr);

 private:
  static constexpr size_t kFramesAhead = 2;

  void read_all(const std::stop_token& stop);
  void read_video(size_t source, const std::stop_token& stop);
  void offer(Frame frame, const std::stop_token& stop);

  std::vector<Source> sources_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Frame> ready_;
  bool finished_ = false;
  std::jthread decoder_;
};

}  // namespace tercel::media
