#include "tercel/detector.hpp"

#include <algorithm>
#include <map>

#include "base/fail.hpp"
#include "engine/engine_state.hpp"
#include "tasks/detector_recipe.hpp"
#include "tasks/detector_tiles.hpp"
#include "tasks/masks.hpp"
#include "tasks/oriented.hpp"

namespace tercel {

using tasks::Task;

class Detector::State {
 public:
  State(const Engine& engine, tasks::DetectorRecipe recipe)
      : runner_(tasks::detector_program(engine, recipe)), recipe_(std::move(recipe)), tiles_(recipe_) {
    detections_.reserve(recipe_.boxes.selection.capacity);
  }

  [[nodiscard]] const std::vector<std::string>& labels() const { return recipe_.labels; }

  void submit(Frame frame) {
    tile_count_ = recipe_.tiling.size > 0 ? tiles_.cut(frame.image) : 1;
    if (tile_count_ > 1) frame.image = tiles_.view(0);
    runner_.start({}, frame);
    frame_ = frame;
  }

  std::span<const Detection> wait() {
    if (tile_count_ == 1) return collect();
    tiles_.add(0, collect());
    for (size_t tile = 1; tile < tile_count_; ++tile) {
      frame_.image = tiles_.view(tile);
      runner_.start({}, frame_);
      tiles_.add(tile, collect());
    }
    return tiles_.merge(frame_.iou);
  }

 private:
  /// Waits for the objects in `frame_`.
  std::span<const Detection> collect() {
    outputs_ = runner_.wait();
    detections_.clear();
    for (const auto& [box, score, label, number] : found()) {
      const int class_id = static_cast<int>(clip(label, -1.0F, 1e9F));
      detections_.push_back(
          {class_id, name_of(class_id), score, {box.left, box.top, box.right - box.left, box.bottom - box.top}});
    }
    if (recipe_.task == Task::Segment) add_masks(frame_.image);
    if (recipe_.task == Task::Pose) add_keypoints(frame_.image);
    if (recipe_.task == Task::Oriented) add_angles(frame_.iou);
    return detections_;
  }

  [[nodiscard]] std::span<const FoundBox> found() const {
    return {outputs_[0].data<FoundBox>(), static_cast<size_t>(*outputs_[1].data<int32_t>())};
  }

  /// The mask weights, keypoints or angle of a detection.
  [[nodiscard]] std::span<const float> extras(size_t detection) const {
    const auto width = static_cast<size_t>(outputs_[2].shape().back());
    return {outputs_[2].data<float>() + static_cast<size_t>(found()[detection].number) * width, width};
  }

  std::string_view name_of(int class_id) {
    if (class_id >= 0 && class_id < std::ssize(recipe_.labels)) return recipe_.labels[class_id];
    return numbers_.try_emplace(class_id, std::to_string(class_id)).first->second;
  }

  void add_masks(const ImageView& image) {
    const auto area = [](const Mask& mask) { return static_cast<size_t>(mask.width) * mask.height; };
    size_t total = 0;
    for (Detection& detection : detections_) total += area(detection.mask = tasks::mask_bounds(detection.box));
    mask_pixels_.resize(total);
    uint8_t* pixels = mask_pixels_.data();
    for (size_t index = 0; index < detections_.size(); ++index) {
      Mask& mask = detections_[index].mask;
      painter_.paint(mask, extras(index), outputs_[3], recipe_.boxes.selection.canvas, image, pixels);
      mask.pixels = {pixels, area(mask)};
      pixels += area(mask);
    }
  }

  void add_keypoints(const ImageView& image) {
    const BoxSelection& selection = recipe_.boxes.selection;
    const Placement place = selection.canvas.place(image);
    const size_t count = outputs_[2].shape().back() / recipe_.keypoint_size;
    keypoints_.resize(count * selection.capacity);
    for (size_t index = 0; index < detections_.size(); ++index) {
      const std::span points(&keypoints_[index * count], count);
      const float* fields = extras(index).data();
      for (Keypoint& point : points) {
        const Box mapped = selection.to_frame({fields[0], fields[1]}, image, place);
        point = {mapped.left, mapped.top, recipe_.keypoint_size == 3 ? fields[2] : 1};
        fields += recipe_.keypoint_size;
      }
      detections_[index].keypoints = points;
    }
  }

  void add_angles(float iou) {
    for (size_t index = 0; index < detections_.size(); ++index) detections_[index].angle = extras(index).front();
    if (recipe_.suppress_oriented) tasks::suppress_oriented(detections_, iou);
    detections_.resize(std::min<size_t>(detections_.size(), recipe_.max_detections));
  }

  Runner runner_;
  tasks::DetectorRecipe recipe_;
  tasks::Tiles tiles_;
  size_t tile_count_ = 1;
  Frame frame_;  // Or the tile that is under way.
  std::span<const Tensor> outputs_;
  std::vector<Detection> detections_;
  std::map<int, std::string> numbers_;  // The labels of classes that have no name.
  std::vector<Keypoint> keypoints_;
  std::vector<uint8_t> mask_pixels_;
  tasks::MaskPainter painter_;
};

Detector::Detector(const Engine& engine) : Detector(engine, tasks::detector_recipe(engine.state().model())) {}
Detector::Detector(const Engine& engine, tasks::DetectorRecipe recipe)
    : state_(std::make_unique<State>(engine, std::move(recipe))) {}
Detector::Detector(Detector&& other) noexcept = default;
Detector& Detector::operator=(Detector&& other) noexcept = default;
Detector::~Detector() = default;

std::span<const Detection> Detector::infer(const FrameView& frame, float threshold, float iou) {
  submit(frame, threshold, iou);
  return wait();
}

const std::vector<std::string>& Detector::labels() const { return state_->labels(); }

std::span<const Detection> Detector::wait() { return state_->wait(); }

void Detector::submit(const FrameView& frame, float threshold, float iou, void* stream) {
  if (!(threshold >= 0 && threshold <= 1 && iou >= 0 && iou <= 1)) {
    fail("the threshold and the IoU must be from 0 to 1, and are {} and {}", threshold, iou);
  }
  Frame checked = tasks::frame_of(frame, threshold, iou);
  checked.stream = stream;
  state_->submit(checked);
}

}  // namespace tercel
