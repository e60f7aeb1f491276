#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "model/model.hpp"

namespace tercel {

using Settings = std::map<std::string, std::string>;

struct ReadOptions {
  std::filesystem::path weights;  ///< Darknet weights; by default those beside the .cfg.
  Settings settings;              ///< An importer takes the keys that it knows, and leaves the rest to others.
};

/// Reads a model in the format that its extension names. In the result every name is defined once, before its use.
Model read_model(const std::filesystem::path& path, const ReadOptions& options = {});

}  // namespace tercel
