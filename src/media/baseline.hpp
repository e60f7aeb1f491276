#pragma once

#include <filesystem>

#include "tercel/engine.hpp"

namespace tercel::media {

/// An engine with the inputs and outputs of `original`, whose network OpenCV's DNN module reads from the same file and
/// runs. Pre- and post-processing stay Tercel's.
Engine opencv_baseline(const Engine& original, const std::filesystem::path& model,
                       const std::filesystem::path& darknet_weights, int threads);

}  // namespace tercel::media
