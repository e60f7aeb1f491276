#pragma once

#include <filesystem>
#include <vector>

#include "eval/evaluate.hpp"
#include "tercel/pilot.hpp"

namespace tercel::eval {

/// How near a pilot comes to the driver of a tub. The first figure, steering_rmse, is the better the lower it is.
report::Document score_pilot(Pilot& pilot, const std::filesystem::path& folder, size_t limit,
                             const OnProgress& progress);

/// Up to `count` of a tub's frames.
std::vector<media::Image> tub_examples(const std::filesystem::path& folder, size_t count);

}  // namespace tercel::eval
