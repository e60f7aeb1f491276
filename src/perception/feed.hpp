#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "media/sources.hpp"
#include "perception/clock.hpp"
#include "perception/outlet.hpp"
#include "tercel/perception_loop.hpp"

namespace tercel::perception {

/// What all feeds share with the loop.
struct Inbox {
  std::mutex mutex;
  std::condition_variable_any changed;
  Clock::time_point start;
};

/// A frame, or why there is none.
struct Shot {
  std::optional<Outage> outage;
  std::string cause;
  std::optional<media::Image> image;  ///< Absent where there are only detections.
  std::optional<int64_t> index;
  double time = 0;
  Clock::time_point captured = Clock::now();
  Clock::time_point decoded = captured;
};

/// The sources of a LoopCamera's `source` or `right`: one of any kind, or images in the order of their numbers.
std::vector<media::Source> sources_of(const std::vector<std::string>& inputs);

/// Reads one source on a thread of its own.
class Feed {
 public:
  struct Options {
    std::vector<std::string> inputs;
    std::string name;          ///< If there are no inputs,
    int64_t blank_frames = 0;  ///< it gives this many frames without images.
    std::optional<bool> live;
    double frame_rate = 0;
    double timeout = 0;
    size_t live_frames = 1;  ///< How many of a live source's newest frames are kept.
  };

  /// Guarded by the inbox's mutex.
  struct State {
    std::deque<Shot> shots;
    bool ended = false;
    bool live = false;
    double frame_rate = media::kUsualFrameRate;
    int64_t dropped = 0;
    int64_t corrupt = 0;
    int64_t reopened = 0;
    bool complete = true;  ///< False if a recording had frames that could not be read.
    std::string failure;   ///< Why it can give no frame at all.
  };

  Feed(Options options, Inbox& inbox, Journal& journal);

  void start();
  void request_stop() { thread_.request_stop(); }
  /// Removes the oldest shot. Needs the inbox's mutex.
  Shot take();

  [[nodiscard]] const std::string& name() const { return name_; }
  /// Whether it depends on another process or a device, unlike a file.
  [[nodiscard]] bool can_stall() const { return can_stall_; }

  State state;

 private:
  void work(const std::stop_token& stop);
  [[nodiscard]] std::unique_ptr<media::VideoReader> open(const std::stop_token& stop) const;
  void read(media::VideoReader& reader, const std::stop_token& stop);
  void advance_time(const media::Picture& picture, double frame_rate);
  void offer(Shot shot, const std::stop_token& stop);
  void sleep_until(Clock::time_point time, const std::stop_token& stop);

  Options options_;
  std::vector<media::Source> sources_;
  std::string name_;
  bool can_stall_ = false;
  Inbox& inbox_;
  Journal& journal_;

  // The thread's own:
  bool live_ = false;
  int64_t index_ = 0;
  double time_ = 0;
  std::optional<double> source_time_;
  std::jthread thread_;
};

}  // namespace tercel::perception
