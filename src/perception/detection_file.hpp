#pragma once

#include <filesystem>
#include <fstream>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "tercel/detection.hpp"

namespace tercel::perception {

/// MOTChallenge text: frame, id, left, top, width, height, score and perhaps the class.
///
/// A file that is in the order of its frames is read as they are asked for, so it may be of any length.
class DetectionFile {
 public:
  /// Checks all of the file.
  DetectionFile(const std::filesystem::path& path, const std::vector<std::string>& labels);

  /// 1, or 0 if the file has that frame.
  [[nodiscard]] int64_t first_frame() const { return first_; }
  [[nodiscard]] int64_t last_frame() const { return last_; }

  /// Frames are asked for in rising order. The result lasts until the next call.
  std::span<const Detection> at(int64_t frame);

 private:
  struct Row {
    int frame = 0;
    int class_id = 0;
    float score = 0;
    Rect box;
  };

  static Row parse(std::string_view line);
  /// Appends the rows of the next few lines. Returns false at the end.
  bool read_on();
  void rewind();

  std::string name_;
  std::ifstream file_;
  std::string text_;      // What has been read but not parsed.
  size_t lines_ = 0;      // Before that.
  bool started_ = false;  // Whether a row has been seen.
  bool titled_ = false;   // Whether words came before it.
  std::vector<Row> rows_;
  size_t next_ = 0;
  int64_t first_ = 1;
  int64_t last_ = 0;
  std::map<int, std::string> labels_;
  std::vector<Detection> detections_;
};

}  // namespace tercel::perception
