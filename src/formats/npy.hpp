#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "tercel/tensor.hpp"

namespace tercel {

/// Reads a NumPy array of numbers or booleans, in either byte order and in C or Fortran order.
Tensor read_npy(const std::filesystem::path& path);
Tensor parse_npy(std::span<const std::byte> bytes);

/// Writes atomically. NumPy has no bfloat16, so that is widened to float32.
void write_npy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace tercel
