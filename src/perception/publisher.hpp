#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "media/image.hpp"
#include "perception/outlet.hpp"
#include "tercel/perception_loop.hpp"

namespace tercel::perception {

/// A result, and what only some outputs need to know.
struct Publication {
  const LoopResult& result;
  size_t camera = 0;
  std::optional<media::Image> image;
  double frame_rate = 0;
  int64_t first_frame = 1;
  bool live = false;
  mutable std::string json;  ///< Made for the first output that wants it.
};

struct OutputFile {
  enum class Form : uint8_t { Json, Mot, Video };

  std::filesystem::path path;
  Form form = Form::Json;
  std::optional<size_t> camera;  ///< Empty for all.
};

std::string name_of_camera(const LoopOptions& options, size_t camera);
std::vector<OutputFile> output_files(const LoopOptions& options);

class Output;

/// Gives each result to all outputs, each of which writes on a thread of its own.
class Publisher {
 public:
  Publisher(const LoopOptions& options, Journal& journal, const std::atomic<bool>& hurry);
  ~Publisher();

  void publish(const Publication& publication);
  /// Completes the outputs. Unless the run was `whole`, a file that has got nothing is left as it was.
  void close(bool live, bool whole);

  /// Adds its counts.
  void report(Health& health) const;
  /// Whether there were outputs, and none will ever take a result again.
  [[nodiscard]] bool is_deserted() const;

 private:
  std::vector<std::unique_ptr<Output>> outputs_;
};

}  // namespace tercel::perception
