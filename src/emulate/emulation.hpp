#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "graph/graph.hpp"
#include "graph/rounding.hpp"
#include "model/model.hpp"

namespace tercel {

/// How convolutions and matrix products are computed in narrow floats.
struct Emulation {
  /// Nothing stands for fp32 on the device's own kernels.
  using Format = std::optional<FloatFormat>;

  Format format;
  std::map<std::string, Format, std::less<>> exceptions;  ///< By a layer's name, or else its kind.
  std::optional<Format> accumulator;                      ///< By default each layer's own format.
  Rounding rounding = Rounding::Nearest;
  uint32_t seed = 0;

  /// From a precision such as "e5m2" and the model's settings. Nothing if neither asks for emulation.
  static std::optional<Emulation> requested(std::string_view precision, const Model& model);
};

/// Whether a precision is spelled like eXmY.
bool is_emulated(std::string_view precision);

/// "Conv", "ConvTranspose" or "MatMul" for a node that can be emulated; otherwise empty.
std::string_view emulated_kind(const Node& node);

/// Rewrites a simplified graph's convolutions and matrix products as RoundedMatMuls.
void emulate(Graph& graph, const Emulation& emulation);

}  // namespace tercel
