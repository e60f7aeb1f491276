#pragma once

#include <string_view>

#include "base/files.hpp"
#include "formats/read_model.hpp"

namespace tercel {

/// The network that a .cfg describes. Its input is declared at the cfg's size, but its nodes hold for any size and
/// batch. Its outputs are what each [yolo] or [region] layer receives, or else the last layer's result.
/// The heads are described in the metadata "tercel.darknet". The setting "epsilon" replaces batch normalisation's.
Model read_darknet(std::string_view cfg, const FileBytes& weights, const Settings& settings = {});

}  // namespace tercel
