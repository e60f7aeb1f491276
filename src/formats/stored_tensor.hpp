#pragma once

#include <bit>

#include "base/files.hpp"
#include "tercel/tensor.hpp"

namespace tercel {

static_assert(std::endian::native == std::endian::little, "model files are little-endian, and are used as they lie");

/// The tensor whose elements are exactly `stored.bytes`. It shares them, read-only, where they are aligned and have an
/// owner, and copies them otherwise.
Tensor stored_tensor(DataType type, Shape shape, const FileBytes& stored);

}  // namespace tercel
