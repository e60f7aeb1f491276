#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/files.hpp"
#include "model/model.hpp"

namespace tercel::stored {

/// The weights, and each tensor among them, start at a multiple of this.
inline constexpr size_t kAlignment = 64;

/// A model, split into the FlatBuffer that describes it and the tensors whose elements follow that, in order.
struct Parts {
  std::vector<uint8_t> description;
  std::vector<tercel::Tensor> weights;
};

Parts split(const Model& model);

/// Trusts nothing in `description`, which must be aligned to 8 bytes.
Model join(std::span<const std::byte> description, const FileBytes& weights);

}  // namespace tercel::stored
