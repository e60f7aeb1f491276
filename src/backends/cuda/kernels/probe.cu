#include "backends/cuda/kernels/launch.hpp"

namespace tercel::cuda {
namespace {

__global__ void probe(Capabilities* result) {
#ifdef __CUDA_ARCH__
  result->mma = __CUDA_ARCH__ >= 800;
  result->dependent_launch = __CUDA_ARCH__ >= 900;
#endif
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  result->wgmma = true;
#endif
}

}  // namespace

Launch probe_instructions(Capabilities* result) { return make_launch(probe, result, dim3(1), dim3(1)); }

}  // namespace tercel::cuda
