#include "track_options.hpp"

#include "base/fail.hpp"
#include "base/text.hpp"

namespace tercel::cli {
namespace {

/// A list may be given in one word with commas, in several, or in JSON.
std::vector<std::string> items_of(const std::vector<std::string>& words) {
  std::vector<std::string> items;
  for (const std::string& word : words) {
    for (const std::string_view item : split(word, ",[]")) {
      if (!trimmed(item).empty()) items.emplace_back(trimmed(item));
    }
  }
  return items;
}

std::vector<double> numbers_of(std::string_view option, const std::vector<std::string>& words) try {
  std::vector<double> numbers;
  for (const std::string& word : words) {
    for (const std::string_view number : split(word, ",;[] ")) numbers.push_back(parse_number(number));
  }
  return numbers;
} catch (const Error& error) {
  throw UsageError(fmt::format("{}: {}", option, error.what()));
}

}  // namespace

std::vector<Option> TrackedModel::options() {
  TrackerOptions& tracking = setup_.tracking;
  std::vector<Option> all = model_.around(tiles_.after(
      {{"--detections", &detections_, "In place of MODEL: detections in MOTChallenge's text", "FILE"},
       {"--classes", &classes_, "Follow only these labels or class numbers, as person,car", "LIST"},
       {"--threshold", &tracking.threshold, "The score from which a detection may start a track", "T", false, {}, 0, 1},
       {"--low-threshold", &tracking.low_threshold, "The score from which it may keep one going", "T", false, {}, 0, 1},
       {"--iou", &setup_.iou, "For NMS, as in detect", "T", false, {}, 0, 1},
       {"--confirm", &tracking.confirm, "Publish an object once it is in this many frames in a row", "N", false, {}, 1},
       {"--coast", &tracking.coast, "Go on publishing it for this long without a detection", "SECONDS"},
       {"--memory", &tracking.memory, "Keep its id for this long", "SECONDS"},
       {"--min-distance", &setup_.min_distance, "Leave out the objects that are nearer", "METRES"},
       {"--max-distance", &setup_.max_distance, "Leave out those that are further; 0 for no limit", "METRES"}}));
  all.front().required = false;
  return all;
}

std::vector<std::filesystem::path> TrackedModel::inputs() {
  std::vector<std::filesystem::path> files;
  for (const Option& option : options()) {
    if (option.names == "MODEL" || option.value == "FILE") files.emplace_back(*std::get<std::string*>(option.target));
  }
  return files;
}

PerceptionModel TrackedModel::describe() const {
  if (path().empty() == detections_.empty()) throw UsageError("give a MODEL or --detections");
  if (std::filesystem::is_regular_file(model_.build_options().calibration)) {
    throw UsageError("--calibration is a folder of images for int8; give a camera's file with --camera-calibration");
  }
  PerceptionModel model = setup_;
  model.name = name;
  model.detections = detections_;
  model.classes = items_of(classes_);
  if (model.max_distance == 0) model.max_distance = PerceptionModel().max_distance;
  return model;
}

void TrackedModel::load(PerceptionModel& model) {
  if (!detections_.empty()) {
    model.labels = model_.labels();
    return;
  }
  tiles_.apply(model_);
  const LoadedModel loaded = model_.load();
  tasks::DetectorRecipe recipe = loaded.detector_recipe();
  require(recipe.task != tasks::Task::Oriented, "{}: oriented boxes cannot be tracked", loaded.path);
  model.detector = std::make_shared<Detector>(loaded.engine, std::move(recipe));
}

std::vector<Option> TrackedCamera::options() {
  RangeOptions& range = setup_.scene.range;
  return {{"INPUT", &inputs, "A video, images, a camera's number, a stream's address or a GStreamer pipeline"},
          {"--right", &setup_.right, "The right camera of a stereo pair", "INPUT"},
          {"--side-by-side", &setup_.side_by_side, "Each frame holds the left view, then the right"},
          {"--skew", &skew_ms_, "How far apart a stereo pair's frames may be; 0 for half a frame", "MS"},
          {"--pace", &pace_, "Drop old frames, or lose none", "", false, {"live", "recorded"}},
          {"--frame-rate", &setup_.frame_rate, "Frames a second; 0 for the source's own, or else 30", "N"},
          {"--camera-calibration", &calibration_files_, "From OpenCV, ROS, KITTI or Middlebury; one or two", "FILE"},
          {"--intrinsics", &intrinsics_, "In place of that, the focal length and principal point in pixels", "F,CX,CY"},
          {"--baseline", &calibration_.baseline, "Between the stereo cameras; 0 for the calibration's", "METRES"},
          {"--rectified", &calibration_.rectified, "The frames are rectified already"},
          {"--disparities", &disparities_, "The greatest disparity to look for", "PIXELS", false, {}, 0, 2048},
          {"--heights", &heights_, "For distances from size, as person=1.7,car=1.5", "LIST"},
          {"--camera-height", &range.camera_height, "For distances from the ground plane", "METRES"},
          {"--pitch", &range.pitch, "How far the camera looks down", "DEGREES", false, {}, -89, 89},
          {"--roi", &region_, "The region of interest: left,top,width,height or a polygon's x,y,x,y...", "LIST"},
          {"--use", &setup_.models, "The names of the models for this camera; by default all", "LIST"}};
}

std::optional<Calibration> TrackedCamera::calibration() const {
  if (calibration_files_.empty() && intrinsics_.empty()) return std::nullopt;
  if (!calibration_files_.empty() && !intrinsics_.empty())
    throw UsageError("give --camera-calibration or --intrinsics, not both");
  Calibration calibration;
  if (intrinsics_.empty()) {
    calibration = Calibration::read({calibration_files_.begin(), calibration_files_.end()}, calibration_);
  } else {
    const std::vector<double> numbers = numbers_of("--intrinsics", intrinsics_);
    if (numbers.size() != 3 || numbers[0] <= 0) throw UsageError("--intrinsics: give F,CX,CY, such as 1000,640,360");
    calibration = {.left = {{numbers[0], numbers[0], numbers[1], numbers[2]}}, .baseline = calibration_.baseline};
  }
  if (disparities_ > 0) calibration.disparities = disparities_;
  return calibration;
}

LoopCamera TrackedCamera::describe() const {
  LoopCamera camera = setup_;
  camera.name = name;
  camera.source = inputs;
  camera.models = items_of(setup_.models);
  camera.skew = skew_ms_ / 1000;
  if (!pace_.empty()) camera.live = pace_ == "live";
  camera.scene.region = numbers_of("--roi", region_);
  camera.scene.range.calibration = calibration();
  for (const std::string& item : items_of(heights_)) {
    const size_t equals = item.rfind('=');
    const std::vector<double> metres =
        numbers_of("--heights", {equals == std::string::npos ? "" : item.substr(equals + 1)});
    if (metres.size() != 1) throw UsageError(fmt::format("--heights: `{}` is not LABEL=METRES", item));
    camera.scene.range.heights[item.substr(0, equals)] = metres.front();
  }
  return camera;
}

}  // namespace tercel::cli
