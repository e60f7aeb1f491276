#pragma once

#include <memory>

#include "backends/cuda/plan.hpp"

namespace tercel::cuda {

struct CudaLane final : Lane {
  Stream stream;
};

std::unique_ptr<Executor> make_executor(const CudaPlan& plan, CudaLane& lane);

}  // namespace tercel::cuda
