#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "command.hpp"

namespace tercel::cli {

/// Leaves, of ModelOptions' task settings, those that say how a model takes its images.
inline void drop_options_of_detectors(std::vector<Option>& options) {
  constexpr std::array kNames{"--family",          "--task",          "--keypoints", "--anchors", "--columns",
                              "--classes-per-box", "--max-detections"};
  std::erase_if(options, [&](const Option& option) { return std::ranges::contains(kNames, option.names); });
}

}  // namespace tercel::cli
