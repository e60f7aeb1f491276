#include "flow/dataset.hpp"

#include <algorithm>
#include <cctype>
#include <set>

#include "base/fail.hpp"
#include "base/files.hpp"

namespace tercel::flow {
namespace {

namespace fs = std::filesystem;

/// "frame_0009" gives "frame_0010".
std::string next_of(std::string stem) {
  for (auto digit = stem.rbegin(); digit != stem.rend() && std::isdigit(static_cast<uint8_t>(*digit)) != 0; ++digit) {
    if (++*digit <= '9') break;
    *digit = '0';
  }
  return stem;
}

/// Where each layout would keep the frames of a truth. Of Sintel's passes, all count.
std::vector<Pair> candidates_for(const fs::path& truth) {
  const std::string stem = truth.stem().string();
  const fs::path folder = truth.parent_path();
  const std::string scene = folder.filename().string();
  const fs::path above = folder.parent_path();
  std::vector<Pair> pairs;
  const auto add = [&](std::string name, std::string sequence, const fs::path& frames, const std::string& first,
                       const std::string& second) {
    for (const char* extension : {".png", ".ppm", ".jpg"}) {
      pairs.push_back({name, sequence, frames / (first + extension), frames / (second + extension), truth});
    }
  };
  if (extension_of(truth) == ".png") {
    for (const char* camera : {"image_2", "colored_0", "image_0"}) add(stem, stem, above / camera, stem, next_of(stem));
    if (stem == "flow_gt") add(scene, scene, folder, "frame1", "frame2");
  } else if (stem.ends_with("_flow")) {
    const std::string number = stem.substr(0, stem.rfind('_'));
    add(number, number, folder, number + "_img1", number + "_img2");
  } else if (stem.starts_with("flow")) {
    const std::string frame = "frame" + stem.substr(4);
    for (const fs::path& frames :
         {folder, above.parent_path() / "other-data" / scene, above.parent_path() / "other-data-gray" / scene}) {
      add(scene, scene, frames, frame, next_of(frame));
    }
  } else {
    for (const char* pass : {"clean", "final"}) {
      add(fmt::format("{}/{}/{}", pass, scene, stem), scene, above.parent_path() / pass / scene, stem, next_of(stem));
    }
  }
  return pairs;
}

bool is_truth(const fs::path& file) {
  if (file.filename().string().starts_with('.')) return false;
  if (extension_of(file) != ".png") return extension_of(file) == ".flo";
  // KITTI's truth with the occluded pixels is the one that it ranks by.
  const fs::path folder = file.parent_path();
  return file.stem() == "flow_gt" || folder.filename() == "flow_occ" ||
         (folder.filename() == "flow_noc" && !fs::exists(folder.parent_path() / "flow_occ"));
}

}  // namespace

std::vector<Pair> find_pairs(const fs::path& folder) {
  require(fs::is_directory(folder), "{}: flow data is a folder", folder.string());
  std::set<fs::path> truths;
  for (const fs::path& file : fs::recursive_directory_iterator(fs::absolute(folder).lexically_normal(),
                                                               fs::directory_options::follow_directory_symlink)) {
    if (is_truth(file)) truths.insert(file);
  }
  require(!truths.empty(), "{}: no true flow in the layout of Middlebury, FlyingChairs, Sintel or KITTI",
          folder.string());
  std::vector<Pair> pairs;
  for (const fs::path& truth : truths) {
    const std::vector<Pair> candidates = candidates_for(truth);
    std::set<std::string> names;
    for (const Pair& pair : candidates) {
      if (fs::exists(pair.first) && names.insert(pair.name).second) pairs.push_back(pair);
    }
    require(!names.empty(), "{}: its first frame is missing, such as {}", truth.string(),
            candidates.front().first.string());
  }
  return pairs;
}

Example read_example(const Pair& pair) {
  Example example{media::read_image(pair.first), media::read_image(pair.second), read_field(pair.truth)};
  const auto check = [&](const fs::path& file, const media::Image& frame) {
    require(frame.width() == example.truth.width && frame.height() == example.truth.height,
            "{} is {}x{}, but {} is {}x{}", file.string(), frame.width(), frame.height(), pair.truth.string(),
            example.truth.width, example.truth.height);
  };
  check(pair.first, example.first);
  check(pair.second, example.second);
  return example;
}

}  // namespace tercel::flow
