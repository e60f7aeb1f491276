#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tercel/perception.hpp"

namespace tercel {

struct LoopCamera {
  /// A video, a camera's number or device, a stream's address or a GStreamer pipeline; or images and folders of them.
  /// Empty if files of detections are all there is.
  std::vector<std::string> source;
  std::vector<std::string> right;  ///< The right camera of a stereo pair.
  bool side_by_side = false;       ///< Each frame holds the left view and then the right.
  Scene scene;

  std::string name;                 ///< By default its number.
  std::vector<std::string> models;  ///< The names of those that look at it; by default all.
  /// A live source's old frames are dropped, and it is reopened when it fails. A recorded one loses no frame, and
  /// ends. By default the source tells which it is. A file that is called live plays at its own speed.
  std::optional<bool> live;
  double frame_rate = 0;  ///< In place of the source's own; 30 where it has none.
  double skew = 0;        ///< Seconds by which a stereo pair's frames may differ; by default half a frame.
};

struct LoopOptions {
  enum class Print : uint8_t { Nothing, Text, Json };

  std::vector<PerceptionModel> models;
  std::vector<LoopCamera> cameras;

  /// MOTChallenge text for .txt, an annotated video for a video's extension, and otherwise JSON lines. With several
  /// cameras, the first two get a file for each, as out.NAME.txt.
  std::vector<std::filesystem::path> outputs;
  std::vector<std::string> udp;  ///< Each is a PORT on this machine, or HOST:PORT.
  Print print = Print::Nothing;  ///< What goes to standard output.

  double budget = 0.2;   ///< Seconds from a frame's capture within which its result is due.
  double timeout = 0.5;  ///< Seconds without a frame after which a camera has no picture.
  int64_t limit = 0;     ///< End after this many frames; zero for no limit.
};

/// Counts and times since the start, and the present load.
struct Health {
  struct Stage {
    std::string_view name;
    double median_ms = 0;
    double p99_ms = 0;
    double max_ms = 0;
  };

  double seconds = 0;
  int64_t frames = 0;
  int64_t missed = 0;    ///< Results that were not ready within the budget.
  int64_t dropped = 0;   ///< Live frames that gave way to newer ones.
  int64_t corrupt = 0;   ///< Frames that could not be decoded.
  int64_t unpaired = 0;  ///< Left frames that had no right one.
  int64_t outages = 0;   ///< Times that a camera's pictures stopped.
  int64_t reopened = 0;  ///< Times that a source was opened again.
  int64_t unsent = 0;    ///< Results that an output could not take.
  /// capture, wait, detect, distance, track, publish, and the whole latency.
  std::array<Stage, 7> stages;

  double cpu = 0;                     ///< The share of the machine's cores that this process uses.
  std::optional<double> machine_cpu;  ///< The share that all processes use.
  std::optional<double> gpu;          ///< The share of the time that an NVIDIA GPU is busy.
  int64_t memory_bytes = 0;           ///< Resident.

  /// Whether every recorded frame was read and every output written, UDP and lagging live readers aside.
  bool complete = true;

  [[nodiscard]] std::string json() const;
};

/// Why a camera has no picture.
enum class Outage : uint8_t { Opening, Unavailable, Stalled, Ended, Corrupt };

/// What the loop publishes for a frame, or for the lack of one. It lasts for the call that it is given to.
struct LoopResult {
  int64_t sequence = 0;  ///< Counts the results of all cameras from 0.
  std::string_view camera;
  std::string_view source;  ///< Without any password.

  std::optional<Outage> outage;  ///< If set, there is no picture, and `objects` tells nothing.
  std::string_view cause;        ///< Of the outage, in words.

  std::optional<int64_t> frame;  ///< Its place in the source, from 0. Dropped frames are skipped.
  double time = 0;               ///< Seconds into a recording, or since the loop's start for a live source.
  std::chrono::system_clock::time_point captured;
  double latency = 0;  ///< Seconds from then until this was ready.
  bool late = false;   ///< Whether that is more than the budget.
  int width = 0;
  int height = 0;

  bool resized = false;       ///< See Perception::Report.
  bool uncalibrated = false;  ///< The same.
  bool unpaired = false;      ///< A stereo camera's right frame was missing.
  std::span<const Track> objects;
  const Health* health = nullptr;  ///< Set about once a second.
};

/// Captures, perceives and publishes, all at once, until its sources end or it is stopped. What goes wrong with a
/// source or an output on the way is logged, published and counted, and the loop goes on.
class PerceptionLoop {
 public:
  /// Throws for what can be seen to be wrong before the first frame, leaving any old outputs as they are.
  explicit PerceptionLoop(LoopOptions options);
  PerceptionLoop(const PerceptionLoop&) = delete;
  PerceptionLoop& operator=(const PerceptionLoop&) = delete;
  ~PerceptionLoop();

  /// Runs once. Models and `on_result` run on this thread. The outputs are complete when it returns or throws.
  Health run(const std::function<void(const LoopResult&)>& on_result = {});

  /// May be called from any thread, and from a signal handler.
  void stop();

  /// The files that it reads frames from, and those that it writes.
  [[nodiscard]] static std::vector<std::filesystem::path> inputs_of(const LoopOptions& options);
  [[nodiscard]] static std::vector<std::filesystem::path> outputs_of(const LoopOptions& options);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace tercel
