#include "backends/cuda/kernels/conv_families.hpp"
#include "backends/cuda/kernels/fragment.cuh"

namespace tercel::cuda {
namespace {

struct PackArguments {
  WeightLayout layout;
  const float* plain;
  void* packed;
  uint8_t* overflow;
  int count;
  int term_tiles;
  int taps;
  int outputs;
  int group_outputs;
  int group_inputs;
};

__global__ void pack(const PackArguments a) {
  await_predecessors();
  const WeightLayout& layout = a.layout;
  int index = thread_number();
  if (index >= a.count) return;

  const int tile_size = layout.tile_channels * layout.row_terms;
  const int tile = index / tile_size;
  const int row = index % tile_size / layout.row_terms;
  const int term = tile % a.term_tiles * layout.row_terms + index % layout.row_terms;
  const int output = tile / a.term_tiles * layout.tile_channels + (layout.tensor_core ? fragment_channel(row) : row);
  const int tap = term / layout.chunk % a.taps;
  int input = term / (layout.chunk * a.taps) * layout.chunk + term % layout.chunk;
  if (layout.inputs > a.group_inputs) input -= output / a.group_outputs * a.group_inputs;

  const bool present = output < a.outputs && input >= 0 && input < a.group_inputs;
  const float weight = present ? a.plain[(output * a.group_inputs + input) * a.taps + tap] : 0;
  const int bytes = layout.element_bytes;
  if (layout.tensor_core) {
    index = tile * tile_size + swizzle(index % tile_size * bytes, layout.row_terms * bytes) / bytes;
  }
  if (bytes == 1) {
    static_cast<int8_t*>(a.packed)[index] = static_cast<int8_t>(weight);
  } else {
    store(a.packed, bytes == 2, index, weight, a.overflow);
  }
}

}  // namespace

Launch pack_weights(const Convolution& conv, const WeightLayout& layout, const float* plain, void* packed,
                    uint8_t* overflow) {
  const int count = packed_elements(conv, layout);
  const PackArguments arguments{layout,
                                plain,
                                packed,
                                overflow,
                                count,
                                layout.term_tiles(conv.taps()),
                                conv.taps(),
                                conv.channels,
                                conv.channels / conv.groups,
                                conv.input.channels / conv.groups};
  return make_flat_launch(pack, arguments, count);
}

}  // namespace tercel::cuda
