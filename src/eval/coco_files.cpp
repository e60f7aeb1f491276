#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <ostream>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "eval/readers.hpp"
#include "eval/results.hpp"
#include "report/document.hpp"

namespace tercel::eval {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

/// Calls `take(list, object)` for each object at `depth` and then forgets it, as a whole file in memory would take
/// ten times its size. `list` is the top-level key. Returns what is left.
json for_each_object(const fs::path& file, int depth,
                     const std::function<void(const std::string&, const json&)>& take) {
  constexpr int kDeepest = 32;
  const FileBytes bytes = map_file(file);
  std::string list;
  size_t count = 0;
  const auto visit = [&](int level, json::parse_event_t event, const json& value) {
    if (level > kDeepest) fail("nested too deeply");
    if (level == 1 && event == json::parse_event_t::key) {
      list = value;
      count = 0;
    }
    if (level != depth || event != json::parse_event_t::object_end) return true;
    ++count;
    take(list, value);
    return false;
  };
  try {
    return within(file.string(), [&] { return json::parse(bytes.text(), visit); });
  } catch (const json::parse_error& error) {
    fail("{}: {}", file.string(), error.what());
  } catch (const json::exception& error) {
    fail("{}: item {} of {}: {}", file.string(), count, list.empty() ? "the list" : list, error.what());
  }
}

/// Tools write an image's id as a number or as text.
std::string id_of(const json& value) { return value.is_string() ? value.get<std::string>() : value.dump(); }

Bounds bounds_of(const json& object) {
  const json& box = object.at("bbox");
  return {box.at(0), box.at(1), box.at(2), box.at(3)};
}

/// Finds categories and samples by their ids.
class Index {
 public:
  explicit Index(const Dataset& dataset) {
    for (int place = 0; place < std::ssize(dataset.categories); ++place) {
      const int64_t id = dataset.categories[place].id;
      require(categories_.emplace(id, place).second, "two categories have the id {}", id);
    }
    for (size_t place = 0; place < dataset.samples.size(); ++place) {
      const std::string& id = dataset.samples[place].id;
      require(samples_.emplace(id, place).second, "two images have the id {}", id);
    }
  }

  [[nodiscard]] int category(int64_t id) const {
    if (!categories_.contains(id)) fail("the data set has no category {}", id);
    return categories_.at(id);
  }
  [[nodiscard]] size_t sample(const std::string& id) const {
    if (!samples_.contains(id)) fail("the data set has no image {}", id);
    return samples_.at(id);
  }

 private:
  std::map<int64_t, int> categories_;
  std::map<std::string, size_t> samples_;
};

struct ImageRecord {
  std::string id;
  std::string file;
  double width = 0;
  double height = 0;
};

struct Annotation {
  std::string id;
  std::string image;
  int64_t category = 0;
  Truth truth;
};

Annotation annotation_of(const json& object) {
  const Bounds box = bounds_of(object);
  const json crowd = object.value("iscrowd", json(0));
  return {id_of(object.value("id", json("without an id"))),
          id_of(object.at("image_id")),
          object.at("category_id"),
          {0, box, object.value("area", box.area()), crowd == 1 || crowd == true}};
}

/// annotations/instances_val2017.json goes with val2017/.
fs::path image_folder(const fs::path& file, const std::vector<ImageRecord>& images) {
  const std::string stem = file.stem().string();
  const std::string split = stem.substr(stem.rfind('_') + 1);
  const fs::path beside = fs::absolute(file).parent_path();
  for (const fs::path& root : {beside, beside.parent_path()}) {
    for (const fs::path& folder : {root / split, root / "images" / split, root / "images", root}) {
      const auto is_there = [&](const ImageRecord& image) { return fs::exists(folder / image.file); };
      if (is_there(images.front()) || is_there(images.back())) return folder;
    }
  }
  fail("{}: its images, such as {}, are not beside it; name their folder with --images", file.string(),
       images.front().file);
}

}  // namespace

Dataset read_coco(const fs::path& file, const DatasetOptions& options) {
  Dataset dataset{file};
  std::vector<ImageRecord> images;
  std::vector<Annotation> annotations;
  for_each_object(file, 2, [&](const std::string& list, const json& object) {
    if (list == "categories") {
      require(object.at("id").is_number_integer(), "a category's id must be a whole number");
      dataset.categories.push_back({object.at("id"), object.value("name", id_of(object.at("id")))});
    }
    if (list == "annotations") annotations.push_back(annotation_of(object));
    if (list == "images") {
      images.push_back({id_of(object.at("id")), object.value("file_name", ""), object.value("width", 0.0),
                        object.value("height", 0.0)});
    }
  });
  require(!images.empty() && !dataset.categories.empty(),
          "{}: not a COCO data set: it lists no images or no categories", file.string());

  // Equal scores are ranked by image id, so the order matters. A shorter number is a smaller one.
  std::ranges::sort(dataset.categories, {}, &Category::id);
  std::ranges::sort(images, {},
                    [](const ImageRecord& image) { return std::pair(image.id.size(), std::string_view(image.id)); });
  Faults faults;
  const fs::path folder = options.needs_images && options.images.empty() ? image_folder(file, images) : options.images;
  for (const ImageRecord& image : images) {
    const Sample& sample = dataset.samples.emplace_back(Sample{image.id, folder / image.file});
    if (options.needs_images && !fs::is_regular_file(sample.image)) {
      faults.add(fmt::format("{}: image {}: {} is missing", file.string(), image.id, sample.image.string()));
    }
  }

  const Index index = within(file.string(), [&] { return Index(dataset); });
  for (Annotation& annotation : annotations) {
    const std::string place = fmt::format("{}: annotation {}", file.string(), annotation.id);
    try {
      const size_t sample = index.sample(annotation.image);
      const ImageRecord& image = images[sample];
      if (image.width > 0 && image.height > 0)
        check_inside(annotation.truth.box, image.width, image.height, place, faults);
      annotation.truth.category = index.category(annotation.category);
      dataset.samples[sample].truths.push_back(annotation.truth);
    } catch (const Error& error) {
      faults.add(place + ": " + error.what());
    }
  }
  faults.settle(file);
  return dataset;
}

Results read_results(const fs::path& file, const Dataset& dataset) {
  const Index index(dataset);
  Results results(dataset.samples.size());
  const json rest = for_each_object(file, 1, [&](const std::string& list, const json& object) {
    if (!list.empty()) return;
    results[index.sample(id_of(object.at("image_id")))].push_back(
        {index.category(object.at("category_id")), bounds_of(object), object.at("score")});
  });
  require(rest.is_array() && rest.empty(),
          "{}: results are a list of objects with image_id, category_id, bbox and score", file.string());
  return results;
}

void write_results(std::ostream& out, const Results& results, const Dataset& dataset) {
  std::string_view separator;
  out << '[';
  for (size_t sample = 0; sample < results.size(); ++sample) {
    const std::string& id = dataset.samples[sample].id;
    const bool number = id.find_first_not_of("0123456789") == std::string::npos && json::accept(id);
    for (const auto& [category, box, score] : results[sample]) {
      out << std::exchange(separator, ",\n")
          << fmt::format(R"({{"image_id":{},"category_id":{},"bbox":[{},{},{},{}],"score":{}}})",
                         number ? id : report::json_string(id), dataset.categories[category].id, box.left, box.top,
                         box.width, box.height, score);
    }
  }
  out << "]\n";
}

}  // namespace tercel::eval
