#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <vector>

#include "model/model.hpp"
#include "runtime/backend.hpp"

namespace tercel::quantise {

/// Typical inputs of a model, all of one shape. They are made on demand, since many would not fit the memory.
struct Calibration {
  size_t count = 0;
  std::function<std::vector<Tensor>(size_t index)> inputs;
};

/// From a folder of images, which get the pre-processing of the model's task, or of .npy files.
Calibration read_calibration(const Model& model, const std::filesystem::path& folder);

/// The model with QuantizeLinear and DequantizeLinear around its convolutions and dense layers, but for the few that
/// cannot bear it, if the device's rules allow any.
Model to_int8(const Model& model, const Calibration& calibration, int threads = 0, const Int8Rules& rules = {});

/// Whether a model has quantised layers already.
bool is_quantised(const Model::Body& body);

}  // namespace tercel::quantise
