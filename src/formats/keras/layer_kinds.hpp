#pragma once

#include "formats/keras/translator.hpp"

namespace tercel::keras {

/// How a class of layers is translated: as one of the two forms.
struct LayerKind {
  std::string_view type;
  UnaryLayer* unary = nullptr;
  GeneralLayer* general = nullptr;
  size_t kernels = 0;  ///< The arrays before the bias, in layers that may have one.
};

/// Null if the class is not supported.
const LayerKind* kind_of(const Layer& layer);

}  // namespace tercel::keras
