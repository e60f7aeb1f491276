#pragma once

#include <cstdint>
#include <vector>

#include "backends/cuda/kernels/image.hpp"
#include "backends/cuda/kernels/launch.hpp"

namespace tercel::cuda {

struct CostVolumeRouting {
  Image other;
  Image gradient;
  Image output;
  int radius = 0;
  bool by_second = false;
};

Launch cost_volume_gradient(const CostVolumeRouting& work);

struct WarpRouting {
  Image features;
  Image flow;
  Image gradient;
  Image output;
  float2 scale;
  bool border = false;
  int64_t* sums = nullptr;  ///< For the gradient by the features: one for each of their elements.
};

Launch warp_gradient_by_flow(const WarpRouting& work);
std::vector<Launch> warp_gradient_by_features(const WarpRouting& work);

struct Rendering {
  const void* scenes = nullptr;
  const uint32_t* texels = nullptr;
  Image frames[2];
  Image flow;
};

Launch render_pairs(const Rendering& work);

}  // namespace tercel::cuda
