#include "backends/cuda/kernels/conv.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <span>

#include "backends/cuda/kernels/conv_families.hpp"

namespace tercel::cuda {
namespace {

/// In the order of ConvVariant::Kernel.
constexpr std::array kFamilies{&kDirectFamily, &kDepthwiseFamily, &kStemFamily, &kMmaFamily, &kWgmmaFamily};

const ConvFamily& family_of(const ConvVariant& variant) { return *kFamilies.at(static_cast<size_t>(variant.kernel)); }

/// A pointwise convolution does not care where rows end. As one long row, it fills every tile but the last.
Convolution with_rows_joined(Convolution conv) {
  const auto pointwise = [](const Slide& axis) { return axis.size == 1 && axis.stride == 1 && axis.pad == 0; };
  if (!pointwise(conv.rows) || !pointwise(conv.columns)) return conv;

  std::vector<Image*> images{&conv.input};
  if (conv.epilogue.residual.channels > 0) images.push_back(&conv.epilogue.residual);
  for (int i = 0; i < conv.epilogue.destination_count; ++i) images.push_back(&conv.epilogue.destinations[i].image);
  const bool even_rows = std::all_of(images.begin(), images.end(), [&](const Image* image) {
    return image->width == conv.width && image->height == conv.height && image->has_even_rows();
  });
  if (!even_rows) return conv;
  const bool even_images =
      std::all_of(images.begin(), images.end(), [](const Image* image) { return image->has_even_images(); });

  conv.width *= conv.height * (even_images ? conv.input.batch : 1);
  conv.height = 1;
  conv.offsets.columns.end = conv.width;
  for (Image* image : images) {
    image->width = conv.width;
    image->height = 1;
    if (even_images) image->batch = 1;
    *image = with_alignment(*image);
  }
  return conv;
}

bool is_plain(const Epilogue& epilogue, bool bytes) {
  const auto plain = [&](const Image& image) {
    return (bytes ? image.bytes : image.half) && image.aligned && image.channels % kRun == 0 && image.has_even_rows() &&
           image.has_even_images();
  };
  int channel = 0;
  for (const Destination& to : std::span(epilogue.destinations, epilogue.destination_count)) {
    if (!plain(to.image) || to.repeat != 1 || to.first_channel != channel) return false;
    channel += to.image.channels;
  }
  return epilogue.destination_count <= 2 && (epilogue.residual.channels == 0 || plain(epilogue.residual));
}

/// For each class of an axis's positions, the input position of its first tap.
std::vector<int> classify(const Slide& axis, int inputs, int outputs, Interior& interior) {
  const auto start = [&](int position) { return position * axis.stride - axis.pad; };
  interior.first = std::min(ceil_div(axis.pad, axis.stride), outputs);
  interior.end = interior.first;
  while (interior.end < outputs && start(interior.end) + (axis.size - 1) * axis.dilation < inputs) ++interior.end;
  std::vector<int> starts(interior.class_of(outputs - 1) + 1);
  for (int position = 0; position < outputs; ++position) starts[interior.class_of(position)] = start(position);
  return starts;
}

Convolution prepared(const Convolution& conv) {
  Convolution result = with_rows_joined(conv);
  result.epilogue.plain = is_plain(result.epilogue, conv.input.bytes);
  return result;
}

}  // namespace

std::string to_string(const ConvVariant& variant) {
  std::string text = family_of(variant).name;
  if (variant.tile_pixels > 0) text += fmt::format(" {}x{}", variant.tile_pixels, variant.tile_channels);
  if (variant.kernel == ConvVariant::Kernel::Wgmma) {
    text += fmt::format(" k{}{} split{} {}K", variant.chunk, variant.patch ? " patch" : "", variant.split,
                        variant.shared_kib);
  }
  return text;
}

std::vector<RatedVariant> conv_variants(const Convolution& conv, bool half, const Capabilities& device) {
  const Convolution joined = prepared(conv);
  std::vector<RatedVariant> variants;
  for (const ConvFamily* family : kFamilies) family->offer(joined, half, device, variants);
  std::stable_sort(variants.begin(), variants.end(),
                   [](const RatedVariant& a, const RatedVariant& b) { return a.microseconds < b.microseconds; });
  return variants;
}

Launch convolve(const Convolution& conv, const ConvVariant& variant, const Capabilities& device) {
  return family_of(variant).launch(prepared(conv), variant, device);
}

std::vector<int32_t> tabulate_offsets(Convolution& conv, const float* weights, const float* zeros) {
  ByteOffsets& offsets = conv.offsets;
  const std::vector<int> tops = classify(conv.rows, conv.input.height, conv.height, offsets.rows);
  const std::vector<int> lefts = classify(conv.columns, conv.input.width, conv.width, offsets.columns);
  offsets.column_stride = bias_length(conv.channels);
  offsets.row_stride = offsets.column_stride * static_cast<int>(lefts.size());
  std::vector<int32_t> table(tops.size() * offsets.row_stride);
  const int inputs = conv.input.channels / conv.groups;
  const auto inside = [](int start, int tap, const Slide& axis, int size) {
    return static_cast<unsigned>(start + tap * axis.dilation) < static_cast<unsigned>(size);
  };
  for (int filter = 0; filter < conv.channels; ++filter) {
    std::vector<int32_t> by_tap(conv.taps());
    for (const float zero : std::span(zeros + filter / (conv.channels / conv.groups) * inputs, inputs)) {
      for (int32_t& sum : by_tap) sum += static_cast<int32_t>(zero * *weights++);
    }
    for (size_t place = 0; place < tops.size() * lefts.size(); ++place) {
      for (int tap = 0; tap < conv.taps(); ++tap) {
        if (inside(tops[place / lefts.size()], tap / conv.columns.size, conv.rows, conv.input.height) &&
            inside(lefts[place % lefts.size()], tap % conv.columns.size, conv.columns, conv.input.width)) {
          table[place * offsets.column_stride + filter] -= by_tap[tap];
        }
      }
    }
  }
  return table;
}

size_t packed_elements(const Convolution& conv, const WeightLayout& layout) {
  return static_cast<size_t>(round_up(conv.channels, layout.tile_channels)) * layout.term_tiles(conv.taps()) *
         layout.row_terms;
}

size_t packed_weight_bytes(const Convolution& conv, const ConvVariant& variant) {
  const WeightLayout layout = family_of(variant).layout(conv, variant);
  return packed_elements(conv, layout) * layout.element_bytes;
}

Launch pack_weights(const Convolution& conv, const ConvVariant& variant, const float* plain, void* packed,
                    uint8_t* overflow) {
  return pack_weights(conv, family_of(variant).layout(conv, variant), plain, packed, overflow);
}

}  // namespace tercel::cuda
