#pragma once

#include <cstddef>
#include <map>
#include <utility>
#include <vector>

#include "backends/cuda/driver.hpp"
#include "backends/cuda/kernels/arrays.hpp"
#include "backends/cuda/kernels/image.hpp"
#include "runtime/schedule.hpp"

namespace tercel::cuda {

inline constexpr size_t kBufferAlignment = 256;

/// The device memory in which a schedule runs once: inputs, arena and outputs.
class Workspace {
 public:
  /// `constants` has the address of each buffer of that kind, by the buffer's number. With `integrated`, the outputs
  /// lie in pinned host memory.
  Workspace(const Schedule& schedule, const std::vector<const std::byte*>& constants, bool integrated);

  [[nodiscard]] std::byte* input(size_t index) const { return memory_.get() + input_offsets_[index]; }
  /// The outputs follow one another, so one copy fetches them all.
  [[nodiscard]] std::byte* outputs() const {
    return shared_outputs_ ? shared_outputs_.get() : memory_.get() + outputs_offset_;
  }
  [[nodiscard]] size_t output_offset(size_t index) const { return output_offsets_[index]; }
  [[nodiscard]] size_t output_bytes() const { return output_offsets_.back(); }
  [[nodiscard]] Frame* frame() const { return reinterpret_cast<Frame*>(memory_.get()); }

  [[nodiscard]] std::byte* address(const View& view) const;
  [[nodiscard]] std::byte* scratch(const Step& step) const { return arena() + step.scratch_offset; }
  /// Unlike scratch, no other step touches it. It starts as zeros.
  [[nodiscard]] std::byte* own_memory(const Step& step, size_t bytes) const;
  /// In host memory, so that it costs nothing until a step overflows.
  [[nodiscard]] uint8_t* overflow_flag(size_t step) const { return reinterpret_cast<uint8_t*>(flags_.get()) + step; }

  /// Sets every number to a small positive value, for timing kernels before there is an input.
  void fill(const Stream& stream) const;

 private:
  [[nodiscard]] std::byte* arena() const { return memory_.get() + kBufferAlignment; }

  std::vector<size_t> input_offsets_;
  std::vector<size_t> output_offsets_;
  size_t outputs_offset_ = 0;
  DeviceMemory memory_;
  PinnedMemory shared_outputs_;
  PinnedMemory flags_;
  std::vector<std::byte*> buffers_;
  mutable std::map<std::pair<const Step*, size_t>, DeviceMemory> own_memory_;  ///< Tuning tries several sizes.
};

/// A step's operands in a workspace, as kernels take them.
struct Operands {
  const Workspace& workspace;
  const Step& step;
  uint8_t* overflow;

  [[nodiscard]] Array array(const View& view) const {
    return {workspace.address(view), view.type == DataType::Float16};
  }
  /// Of an [N,C,H,W] view.
  [[nodiscard]] Image image(const View& view) const;
  [[nodiscard]] Image input(size_t index = 0) const { return image(step.reads[index]); }
  [[nodiscard]] Image output() const { return image(step.writes[0]); }
};

/// The same view with its axes in another order.
View transposed(View view, const Axes& permutation);

}  // namespace tercel::cuda
