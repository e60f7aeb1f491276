#pragma once

#include <cstdint>

#include "base/host_device.hpp"

namespace tercel::cuda {

/// Kernels move the channels of a pixel in runs of eight: 16 bytes of float16.
inline constexpr int kRun = 8;

/// A batch of float16, float32 or uint8 images in device memory, with any strides. No kernel touches channels that are
/// not the image's own: they may be a neighbour's.
struct Image {
  void* data = nullptr;
  bool half = false;
  bool aligned = false;  ///< Channels are adjacent and each pixel starts on 16 bytes. Set by with_alignment().
  int batch = 0;
  int height = 0;
  int width = 0;
  int channels = 0;
  int batch_stride = 0;  ///< Strides count elements.
  int row_stride = 0;
  int pixel_stride = 0;
  int channel_stride = 1;
  uint8_t* overflow = nullptr;  ///< Set to 1 when a finite value is too large to be stored as float16.
  bool bytes = false;           ///< Kernels see such elements as the floats from 0 to 255.

  [[nodiscard]] TERCEL_HOST_DEVICE int element_bytes() const { return bytes ? 1 : half ? 2 : 4; }
  [[nodiscard]] bool has_even_rows() const { return row_stride == width * pixel_stride; }
  [[nodiscard]] bool has_even_images() const { return batch_stride == height * row_stride; }
};

/// A function x * scale + offset for each channel. The tables are padded as a bias is, or null.
struct Affine {
  const float* scales = nullptr;
  const float* offsets = nullptr;
};

/// Works out `aligned`, having given axes of one element the strides that a dense image would have.
inline Image with_alignment(Image image) {
  const int vector = 16 / image.element_bytes();
  if (image.channels == 1) image.channel_stride = 1;
  if (image.width == 1) image.pixel_stride = image.height == 1 ? round_up(image.channels, vector) : image.row_stride;
  if (image.height == 1) image.row_stride = image.width * image.pixel_stride;
  if (image.batch == 1) image.batch_stride = image.height * image.row_stride;
  image.aligned = image.channel_stride == 1 && reinterpret_cast<uintptr_t>(image.data) % 16 == 0 &&
                  image.pixel_stride % vector == 0 && image.row_stride % vector == 0 &&
                  image.batch_stride % vector == 0;
  return image;
}

/// The placement of a sliding window along one axis.
struct Slide {
  int size = 1;
  int stride = 1;
  int dilation = 1;
  int pad = 0;  ///< Before the first element.
};

}  // namespace tercel::cuda
