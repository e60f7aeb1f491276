#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "tercel/tensor.hpp"

namespace tercel::demo {

/// The float32 tensors of a .safetensors file, by name.
std::map<std::string, Tensor> read_safetensors(const std::filesystem::path& path);

}  // namespace tercel::demo
