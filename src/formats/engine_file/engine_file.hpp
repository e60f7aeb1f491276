#pragma once

#include <filesystem>
#include <functional>

#include "base/files.hpp"
#include "model/model.hpp"

namespace tercel {

/// Writes a .tercel file atomically. Task settings and tuning hints travel as the model's metadata.
/// The same model always gives the same bytes.
void write_engine_file(const std::filesystem::path& path, const Model& model);
/// Hands the same bytes to `write`, piece by piece.
void encode_engine_file(const Model& model, const std::function<void(const void*, size_t)>& write);

/// Checks the version and the checksum. The model's tensors share the file's memory.
Model read_engine_file(const FileBytes& file);

}  // namespace tercel
