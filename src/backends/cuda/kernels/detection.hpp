#pragma once

// From a frame's pixels to a tensor, and from a detector's heads to boxes. `frame` lies in device memory, as do its
// pixels, so one graph serves frames of every size.

#include <cstdint>
#include <vector>

#include "backends/cuda/kernels/image.hpp"
#include "backends/cuda/kernels/launch.hpp"
#include "graph/frame.hpp"
#include "ops/box_math.hpp"
#include "ops/image_math.hpp"

namespace tercel::cuda {

Launch convert_frame(const ImageConversion& conversion, const Frame* frame, const Image& output);

/// `fields` has an image per anchor and a channel per field.
struct Head {
  HeadCoding coding;
  Image fields;
  int first_box = 0;
};

inline constexpr int kMaxHeads = 12;  // They travel among a kernel's arguments.

/// See DetectBoxes.
struct BoxSearch {
  Head heads[kMaxHeads];
  int head_count = 0;
  int classes = 1;  ///< The most that a head has.
  BoxSelection selection;
  const Frame* frame = nullptr;
  void* scratch = nullptr;  ///< Of box_scratch_bytes().
  FoundBox* boxes = nullptr;
  int32_t* count = nullptr;
};

size_t box_scratch_bytes(int64_t boxes, int classes);
/// To be run in order.
std::vector<Launch> find_boxes(const BoxSearch& search);

}  // namespace tercel::cuda
