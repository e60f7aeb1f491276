#include "data/tub_writer.hpp"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "data/tub_format.hpp"

namespace tercel::data {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using namespace tub_format;

constexpr size_t kCatalogLength = 1000;
constexpr const char* kMode = "user/mode";

std::string line_of(const Json& value) { return value.dump() + '\n'; }

void write_lines(const fs::path& file, const std::vector<std::string>& lines) {
  write_atomically(file, [&](std::ostream& out) { out << join(lines, ""); });
}

}  // namespace

TubWriter::TubWriter(fs::path folder, double frame_rate) : folder_(std::move(folder)), frame_rate_(frame_rate) {
  std::error_code error;
  require(!fs::exists(folder_, error) || (fs::is_directory(folder_) && fs::is_empty(folder_)),
          "{} exists; a tub needs a new or an empty folder", folder_.string());
  fs::create_directories(folder_ / kImageFolder, error);
  require(!error, "cannot make the folder {}: {}", folder_.string(), error.message());
}

void TubWriter::add(std::string_view jpeg, float steering, float throttle) {
  // No catalog names the image yet, so it need not appear at one stroke.
  const fs::path image = folder_ / kImageFolder / fmt::format("{}_cam_image_array_.jpg", count_);
  std::ofstream file(image, std::ios::binary);
  file << jpeg;
  file.close();
  if (!file) fail("cannot write {}: {}", image.string(), std::generic_category().message(errno));

  lines_.push_back(line_of({{kIndex, count_},
                            {"_timestamp_ms", std::llround(1000 * static_cast<double>(count_) / frame_rate_)},
                            {kImage, image.filename().string()},
                            {kSteering, steering},
                            {kThrottle, throttle},
                            {kMode, "user"}}));
  ++count_;
  if (lines_.size() == kCatalogLength) write_catalog();
}

void TubWriter::finish() {
  if (!lines_.empty()) write_catalog();
}

void TubWriter::write_catalog() {
  const std::string name = fmt::format("catalog_{}.catalog", catalogs_.size());
  std::vector<size_t> lengths(lines_.size());
  std::ranges::transform(lines_, lengths.begin(), [](const std::string& line) { return line.size(); });
  write_lines(folder_ / name, lines_);
  write_lines(folder_ / (name + "_manifest"), {line_of({{"path", name + "_manifest"},
                                                        {"created_at", 0},
                                                        {"start_index", count_ - std::ssize(lines_)},
                                                        {"line_lengths", lengths}})});
  catalogs_.push_back(name);
  lines_.clear();
  write_lines(folder_ / kManifest,
              {line_of({kImage, kSteering, kThrottle, kMode}), line_of({"image_array", "float", "float", "str"}),
               line_of(Json::object()), line_of({{"created_at", 0}}),
               line_of({{"paths", catalogs_},
                        {"current_index", count_},
                        {"max_len", kCatalogLength},
                        {"deleted_indexes", Json::array()}})});
}

}  // namespace tercel::data
