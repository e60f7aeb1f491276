#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/model.hpp"

namespace tercel::tasks {

/// Detectors that share their pre-processing and the meaning of their outputs.
enum class Family : uint8_t { Darknet, Yolox, Yolov5, Yolov8, Yolov10, RtDetr, Detr };

/// What a detector gives besides upright boxes.
enum class Task : uint8_t { Detect, Segment, Pose, Oriented };

/// From the setting "family", or else from the metadata, shapes and graph. Throws rather than guess.
Family family_of(const Model& model);
/// From the setting "task", or else from the metadata. Empty if neither says.
std::optional<Task> stated_task(const Model& model);

// What the Darknet importer has found in a .cfg.
bool darknet_has_heads(const Model& model);
bool darknet_letterboxes(const Model& model);

/// The strides, finest first, of the pyramid of grids that has `cells` cells in all. Empty if there is none.
std::vector<int> strides_for(const Model& model, int64_t cells);

/// For a model whose outputs are finished rows, such as one with NMS inside: the name of each column. Otherwise empty.
std::vector<std::string> stated_columns(const Model& model);

}  // namespace tercel::tasks
