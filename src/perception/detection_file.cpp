#include "perception/detection_file.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <cmath>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace tercel::perception {
namespace {

constexpr int kMostFrames = 10'000'000;
constexpr size_t kChunkBytes = size_t{64} << 10;
constexpr size_t kFields = 8;  // Those that matter.

/// Commas, semicolons, tabs or spaces part the fields, whichever comes first. Returns how many there are.
size_t read_fields(std::string_view line, std::array<double, kFields>& fields) {
  const char separator = line[std::min(line.find_first_of(",;"), line.size() - 1)];
  const bool blanks = separator != ',' && separator != ';';
  line = line.substr(0, line.find_last_not_of(",; \t") + 1);
  size_t count = 0;
  while (count < kFields && !line.empty()) {
    const size_t end = std::min(blanks ? line.find_first_of(" \t") : line.find(separator), line.size());
    std::string_view field = trimmed(line.substr(0, end));
    if (field.size() > 2 && field.starts_with('"') && field.ends_with('"')) field = field.substr(1, field.size() - 2);
    fields[count++] = parse_number(field);
    line = trimmed(line.substr(std::min(end + 1, line.size())));
  }
  return count;
}

bool is_whole(double number, double most) { return number >= 0 && number <= most && number == std::floor(number); }

/// Other columns than MOTChallenge's must not be read as if they were those.
void check_heading(std::string_view line) {
  std::vector<std::string> names;
  for (const std::string_view name : split(line, ",;\t\"")) names.emplace_back(trimmed(name));
  if (names.size() < 6) return;  // A title.
  const auto has = [&](size_t column, char letter) {
    return std::ranges::any_of(names[column], [&](unsigned char c) { return std::tolower(c) == letter; });
  };
  require((has(0, 'f') || has(0, 'g')) && has(4, 'w') && has(5, 'h'),
          "the columns have to be frame, id, left, top, width, height and score, in this order");
}

}  // namespace

DetectionFile::Row DetectionFile::parse(std::string_view line) {
  std::array<double, kFields> fields{0, 0, 0, 0, 0, 0, -1, -1};
  if (read_fields(line, fields) < 6) fail("expected frame, id, left, top, width, height and score");
  const auto [frame, id, left, top, width, height, score, class_id] = fields;
  if (!is_whole(frame, kMostFrames)) fail("the frame {} is not a whole number up to {}", frame, kMostFrames);
  if (width < 0 || height < 0 || std::max({std::abs(left), std::abs(top), width, height, std::abs(score)}) > 1e9) {
    fail("a box has a size below zero, or a number beyond 1e9");
  }
  // MOTChallenge writes -1 for what is unknown. Its 2015 files have a place in the world where others have the class.
  return {static_cast<int>(frame),
          is_whole(class_id, 1e6) ? static_cast<int>(class_id) : 0,
          score == -1 ? 1 : static_cast<float>(score),
          {static_cast<float>(left), static_cast<float>(top), static_cast<float>(width), static_cast<float>(height)}};
}

DetectionFile::DetectionFile(const std::filesystem::path& path, const std::vector<std::string>& labels)
    : name_(path.string()), file_(path, std::ios::binary) {
  require(file_.is_open(), "{}: {}", name_, std::generic_category().message(errno));
  require(!std::filesystem::is_directory(path), "{}: a folder, not a file of detections", name_);
  for (int index = 0; index < std::ssize(labels); ++index) labels_[index] = labels[index];

  const bool rereadable = std::filesystem::is_regular_file(path);
  bool in_order = true;
  for (size_t row = 0; read_on();) {
    for (; row < rows_.size(); ++row) {
      in_order = in_order && rows_[row].frame >= last_;
      first_ = std::min<int64_t>(first_, rows_[row].frame);
      last_ = std::max<int64_t>(last_, rows_[row].frame);
    }
    if (rereadable) rows_.resize(row = 0);
  }
  require(started_ || !titled_, "{}: it holds words, but no detections", name_);
  if (rereadable) rewind();
  if (in_order) return;
  while (read_on()) {
  }
  std::ranges::stable_sort(rows_, {}, &Row::frame);
}

void DetectionFile::rewind() {
  file_.clear();
  file_.seekg(0);
  lines_ = 0;
  started_ = false;
}

bool DetectionFile::read_on() {
  if (file_.eof()) return false;
  const size_t kept = text_.size();
  require(kept < kChunkBytes, "{}: line {} is too long for a detection", name_, lines_ + 1);
  text_.resize(kept + kChunkBytes);
  file_.read(&text_[kept], kChunkBytes);
  require(!file_.bad(), "{}: cannot read it", name_);
  text_.resize(kept + file_.gcount());
  if (!file_.eof() && text_.ends_with('\r') && file_.peek() == '\n') text_ += static_cast<char>(file_.get());

  // With this mark, the last line is there even if it is empty, and is always the one that is not whole yet.
  text_ += file_.eof() ? "\n." : ".";
  std::vector<Line> lines = within(name_, [&] { return lines_of(text_); });
  const size_t whole_lines = lines.back().number - 1;
  lines.pop_back();
  for (const auto& [number, line] : lines) {
    const size_t first = line.find_first_not_of("\",; \t");
    if (first == std::string_view::npos || line[first] == '#') continue;
    try {
      if (!started_ && std::isalpha(static_cast<unsigned char>(line[first])) != 0) {
        check_heading(line);
        titled_ = true;
        continue;
      }
      rows_.push_back(parse(line));
      started_ = true;
    } catch (const Error& error) {
      fail("{}: line {}: {}", name_, lines_ + number, error.what());
    }
  }
  lines_ += whole_lines;
  text_.pop_back();
  text_.erase(0, text_.find_last_of("\r\n") + 1);
  return true;
}

std::span<const Detection> DetectionFile::at(int64_t frame) {
  detections_.clear();
  while (true) {
    for (; next_ < rows_.size() && rows_[next_].frame <= frame; ++next_) {
      const Row& row = rows_[next_];
      if (row.frame < frame) continue;
      const auto [label, fresh] = labels_.try_emplace(row.class_id);
      if (fresh) label->second = std::to_string(row.class_id);
      detections_.push_back({row.class_id, label->second, row.score, row.box});
    }
    if (next_ < rows_.size()) break;
    rows_.resize(next_ = 0);
    if (!read_on()) break;
  }
  return detections_;
}

}  // namespace tercel::perception
