#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ops/detect_boxes.hpp"
#include "tasks/family.hpp"
#include "tasks/image_input.hpp"
#include "tercel/engine.hpp"

namespace tercel {
class Program;
}

namespace tercel::tasks {

struct Tiling {
  int size = 0;          ///< A tile's longer side, in the frame's pixels; zero for no tiles.
  float overlap = 0.2F;  ///< The least share of a tile that its neighbour repeats.
};

/// All that turns a model into a detector.
struct DetectorRecipe {
  Task task = Task::Detect;
  ImageInput input;

  /// Nodes that arrange the model's outputs as `tables`. Beyond plain detection, its first output has a row for each
  /// box, of mask weights, keypoints or the angle; for masks, the second holds their prototypes.
  Model::Body ending;
  std::vector<std::string> tables;  ///< The inputs of `boxes`.
  DetectBoxes boxes;

  std::vector<std::string> labels;  ///< Empty if the number of classes is unknown.
  int64_t keypoint_size = 0;        ///< 2, or 3 with a score.
  bool suppress_oriented = false;   ///< Whether `boxes` leaves the overlaps of turned boxes to the host.
  int max_detections = 0;
  Tiling tiling;
};

/// Recognises the model, and applies its settings.
DetectorRecipe detector_recipe(const Model& model);

/// From the frame to DetectBoxes' two outputs, which those of the recipe's ending follow.
std::shared_ptr<const Program> detector_program(const Engine& engine, const DetectorRecipe& recipe);

}  // namespace tercel::tasks
