#include "data/tub.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "data/tub_format.hpp"

namespace tercel::data {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using namespace tub_format;

bool has_contents(const fs::path& file) {
  std::error_code absent;
  return fs::file_size(file, absent) > 0 && !absent;
}

/// A power cut leaves empty files and runs of zero bytes, which spoil only the lines that they touch.
std::string text_of(const fs::path& file) {
  if (fs::exists(file) && !has_contents(file)) return {};
  std::string text(map_file(file).text());
  std::ranges::replace(text, '\0', '\1');
  return text;
}

/// What is not JSON becomes a value of no type.
Json parsed(std::string_view text) { return Json::parse(text, nullptr, /*allow_exceptions=*/false); }

std::set<int64_t> indexes_in(const Json& list, const fs::path& file) {
  require(list.is_array() && std::ranges::all_of(list, &Json::is_number_integer),
          "{}: the deleted records are not a list of whole numbers", file.string());
  return list.get<std::set<int64_t>>();
}

std::optional<float> label_in(const Json& record, const char* key) {
  const auto found = record.find(key);
  if (found == record.end() || !found->is_number() || !std::isfinite(found->get<float>())) return std::nullopt;
  return found->get<float>();
}

void add_record(Tub& tub, const Json& record, const fs::path& images) {
  const auto name = record.find(kImage);
  // Early recorders wrote the whole path that an image had on the car.
  const fs::path image =
      name != record.end() && name->is_string() ? images / fs::path(name->get<std::string>()).filename() : fs::path();
  const std::optional<float> steering = label_in(record, kSteering);
  const std::optional<float> throttle = label_in(record, kThrottle);
  if (!record.is_object()) {
    ++tub.torn;
  } else if (!steering || !throttle) {
    ++tub.unlabelled;
  } else if (!has_contents(image)) {
    ++tub.missing;
  } else {
    tub.records.push_back({image, *steering, *throttle});
  }
}

/// The N of record_N.json.
std::optional<int64_t> record_number(const fs::path& file) {
  constexpr std::string_view kPrefix = "record_";
  const std::string name = file.filename().string();
  if (!name.starts_with(kPrefix)) return std::nullopt;
  int64_t number = 0;
  const auto [end, error] = std::from_chars(name.data() + kPrefix.size(), name.data() + name.size(), number);
  return error == std::errc() && std::string_view(end) == ".json" ? std::optional(number) : std::nullopt;
}

Tub read_version_1(const fs::path& folder) {
  const fs::path exclusions = folder / "exclude.json";
  std::set<int64_t> deleted;
  if (has_contents(exclusions)) deleted = indexes_in(parsed(text_of(exclusions)), exclusions);
  std::multimap<int64_t, fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (const std::optional<int64_t> number = record_number(entry.path())) files.emplace(*number, entry.path());
  }
  Tub tub;
  for (const auto& [number, file] : files) {
    if (deleted.contains(number)) {
      ++tub.deleted;
    } else {
      add_record(tub, parsed(text_of(file)), folder);
    }
  }
  return tub;
}

Tub read_version_2(const fs::path& folder) {
  constexpr size_t kContentsLine = 4;
  const fs::path manifest = folder / kManifest;
  const std::vector<std::string> lines = read_lines(manifest);
  Json contents = parsed(lines.size() > kContentsLine ? lines[kContentsLine] : "");
  require(
      contents.is_object() && contents["paths"].is_array() && std::ranges::all_of(contents["paths"], &Json::is_string),
      R"({}: the fifth line does not list the catalogs, as in {{"paths": ["catalog_0.catalog"], "deleted_indexes": []}})",
      manifest.string());
  const std::set<int64_t> deleted = indexes_in(contents.value("deleted_indexes", Json::array()), manifest);

  Tub tub;
  int64_t index = -1;
  for (const Json& name : contents["paths"]) {
    const std::string catalog = text_of(folder / fs::path(name.get<std::string>()).filename());
    for (const Line& line : lines_of(catalog)) {
      const Json record = parsed(line.text);
      const auto stated = record.find(kIndex);
      index = stated != record.end() && stated->is_number_integer() ? stated->get<int32_t>() : index + 1;
      if (deleted.contains(index)) {
        ++tub.deleted;
      } else {
        add_record(tub, record, folder / kImageFolder);
      }
    }
  }
  return tub;
}

}  // namespace

bool is_tub(const fs::path& folder) {
  std::error_code error;
  const auto is_record = [](const fs::directory_entry& entry) { return record_number(entry.path()).has_value(); };
  if (fs::exists(folder / kManifest, error)) {
    return fs::exists(folder / "catalog_0.catalog", error) || fs::exists(folder / kImageFolder, error);
  }
  return std::any_of(fs::directory_iterator(folder, error), fs::directory_iterator(), is_record);
}

Tub read_tub(const fs::path& folder) {
  require(is_tub(folder), "{} is not a tub: a folder with manifest.json and catalogs, or with record_N.json files",
          folder.string());
  Tub tub = fs::exists(folder / kManifest) ? read_version_2(folder) : read_version_1(folder);

  std::vector<std::string> faults;
  const auto count = [&](int64_t number, std::string_view fault) {
    if (number > 0) faults.push_back(fmt::format("{} {}{}", number, fault, number > 1 ? "s" : ""));
  };
  count(tub.torn, "torn line");
  count(tub.missing, "missing image");
  count(tub.unlabelled, "unlabelled record");
  if (tub.records.empty()) {
    count(tub.deleted, "deleted record");
    fail("{}: no record has an image and numbers for {} and {}{}{}", folder.string(), kSteering, kThrottle,
         faults.empty() ? "" : "; it has ", join(faults, ", "));
  }
  if (!faults.empty()) log::warning("{}: skipped {}", folder.string(), join(faults, ", "));
  return tub;
}

}  // namespace tercel::data
