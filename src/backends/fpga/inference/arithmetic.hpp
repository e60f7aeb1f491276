#pragma once

#include <optional>
#include <vector>

#include "backends/fpga/inference/formats.hpp"
#include "ops/conv.hpp"

namespace tercel::fpga {

/// An integer FusedConv in the core's fixed-point numbers.
struct Arithmetic {
  std::vector<int8_t> levels;  ///< The weights, in their order.
  std::vector<FilterRecord> filters;
  std::vector<TableSegment> table;
};

/// Nothing if the core cannot finish the layer: its activation strays too far from any table, what follows its
/// residual is no clamp, or the residual or, beside one, the output is not of bytes.
std::optional<Arithmetic> arithmetic_for(const FusedConv& op, const Tensor& weights, const Tensor& bias,
                                         bool has_residual);

}  // namespace tercel::fpga
