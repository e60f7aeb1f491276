#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "base/limits.hpp"
#include "model/model.hpp"

namespace tercel {

/// Reads the bytes of the ONNX file at `path`, which locates external data. The model's functions are inlined.
Model read_onnx(std::span<const std::byte> bytes, const std::filesystem::path& path);

/// Writes standard ONNX atomically. A model of more than `embedded_limit` bytes has its weights in `path` + ".data".
void write_onnx(const std::filesystem::path& path, const Model& model, size_t embedded_limit = limits::kOnnxFileBytes);

}  // namespace tercel
