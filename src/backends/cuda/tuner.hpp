#pragma once

#include "backends/cuda/bindings.hpp"
#include "backends/cuda/kernels/conv.hpp"

namespace tercel::cuda {

/// The variant that the hints name; else, when tuning, the fastest, which joins the hints while its rivals join
/// the shortlists; else the cost model's.
/// `conv` lies in the binder's trial workspace and has no weights yet.
ConvVariant choose_variant(const Convolution& conv, const Binder& binder);

float least_microseconds(const LaunchGraph& graph, const Stream& stream, int runs);

}  // namespace tercel::cuda
