#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "model/model.hpp"

namespace tercel {

/// Reads the bytes of the ONNX file at `path`, which locates external data. The model's functions are inlined.
Model read_onnx(std::span<const std::byte> bytes, const std::filesystem::path& path);

}  // namespace tercel
