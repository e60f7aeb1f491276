#include "backends/cuda/workspace.hpp"

#include "base/fail.hpp"
#include "ops/views.hpp"

namespace tercel::cuda {
namespace {

/// Where tensors start when laid end to end from `offset`, and where the last one ends.
std::vector<size_t> lay_end_to_end(const Types& tensors, size_t offset) {
  std::vector<size_t> offsets{offset};
  for (const TensorType& tensor : tensors) {
    offsets.push_back(offsets.back() + round_up(tensor.size() * size_of(tensor.type), kBufferAlignment));
  }
  return offsets;
}

}  // namespace

Workspace::Workspace(const Schedule& schedule, const std::vector<const std::byte*>& constants, bool integrated)
    : input_offsets_(lay_end_to_end(schedule.inputs, kBufferAlignment + schedule.arena_bytes)),
      output_offsets_(lay_end_to_end(schedule.outputs, 0)),
      outputs_offset_(input_offsets_.back()),
      memory_(allocate_on_device(outputs_offset_ + (integrated ? 0 : output_bytes()))),
      shared_outputs_(integrated ? allocate_pinned(output_bytes()) : nullptr),
      flags_(allocate_pinned(schedule.steps.size())) {
  for (const Buffer& buffer : schedule.buffers) {
    switch (buffer.kind) {
      case Buffer::Kind::Arena: buffers_.push_back(arena() + buffer.offset); break;
      case Buffer::Kind::Input: buffers_.push_back(input(buffer.index)); break;
      case Buffer::Kind::Output: buffers_.push_back(outputs() + output_offset(buffer.index)); break;
      default: buffers_.push_back(const_cast<std::byte*>(constants[buffers_.size()]));
    }
  }
}

std::byte* Workspace::address(const View& view) const {
  return buffers_[view.buffer] + view.offset * size_of(view.type);
}

std::byte* Workspace::own_memory(const Step& step, size_t bytes) const {
  DeviceMemory& memory = own_memory_[{&step, bytes}];
  if (!memory) {
    memory = allocate_on_device(bytes);
    const Stream stream;
    check(cudaMemsetAsync(memory.get(), 0, bytes, stream.get()), "clearing memory");
    stream.wait();
  }
  return memory.get();
}

void Workspace::fill(const Stream& stream) const {
  check(cudaMemsetAsync(arena(), 0x2C, outputs_offset_ - kBufferAlignment, stream.get()), "filling memory");
}

Image Operands::image(const View& view) const {
  const auto size = [&](size_t axis) { return static_cast<int>(view.shape[axis]); };
  const auto stride = [&](size_t axis) { return static_cast<int>(view.strides[axis]); };
  return with_alignment({.data = workspace.address(view),
                         .half = view.type == DataType::Float16,
                         .batch = size(0),
                         .height = size(2),
                         .width = size(3),
                         .channels = size(1),
                         .batch_stride = stride(0),
                         .row_stride = stride(2),
                         .pixel_stride = stride(3),
                         .channel_stride = stride(1),
                         .overflow = overflow,
                         .bytes = view.type == DataType::UInt8});
}

View transposed(View view, const Axes& permutation) {
  static_cast<Strided&>(view) = Transpose{permutation}.view(view);
  return view;
}

}  // namespace tercel::cuda
