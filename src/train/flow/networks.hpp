#pragma once

#include "model/model.hpp"

/// Both take two RGB frames from 0 to 1, of any multiple of their setting "multiple", and give the flow in pixels.
/// Their setting "flow-levels" names the coarser estimates, each with what turns it into the frame's pixels.
namespace tercel::train {

struct PwcOptions {
  int levels = 6;
  int range = 4;  ///< The cost volume's radius.
  bool dense = true;
  bool context = true;
};

/// PWC-Net, by Sun, Yang, Liu and Kautz.
Model pwcnet_network(const PwcOptions& options, uint64_t seed);
Model small_pwcnet_network(uint64_t seed);

}  // namespace tercel::train
