#pragma once

#include <memory>

#include "runtime/backend.hpp"

namespace tercel {

/// The first NVIDIA GPU that CUDA_VISIBLE_DEVICES leaves. Throws if there is none, or no driver.
std::unique_ptr<Backend> make_cuda_backend(const BackendOptions& options);

}  // namespace tercel
