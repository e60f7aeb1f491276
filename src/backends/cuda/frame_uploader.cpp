#include "backends/cuda/frame_uploader.hpp"

#include <cstdlib>
#include <tuple>

#include "ops/image_math.hpp"

namespace tercel::cuda {
namespace {

auto fields_of(const Frame& frame) {
  const ImageView& image = frame.image;
  return std::tuple(image.pixels, image.chroma, image.width, image.height, image.stride, image.format, frame.threshold,
                    frame.iou);
}

}  // namespace

void FrameUploader::upload(const Frame& frame, bool with_pixels) {
  Frame there = frame;
  if (!with_pixels) {
    there.image.pixels = there.image.chroma = nullptr;
  } else if (!is_in_reach(frame.image.pixels, device_)) {
    there.image = upload_pixels(frame.image);
  }
  if (sent_ && fields_of(*sent_) == fields_of(there)) return;
  stream_.copy(block_, &there, sizeof there);
  sent_ = there;
}

/// The rows go up in the order in which they lie, without the gaps between them.
ImageView FrameUploader::upload_pixels(ImageView image) {
  const size_t row_bytes = static_cast<size_t>(image.width) * bytes_per_pixel(image.format);
  const int chroma_rows = image.format == PixelFormat::Nv12 ? ceil_div(image.height, 2) : 0;
  if (const size_t bytes = row_bytes * (image.height + chroma_rows); bytes > capacity_) {
    pixels_ = allocate_on_device(bytes);
    capacity_ = bytes;
  }
  const auto upload_plane = [&](const uint8_t* plane, int rows, std::byte* to) {
    const size_t pitch = std::abs(image.stride);
    const ptrdiff_t top_row = image.stride < 0 ? rows - 1 : 0;
    const uint8_t* lowest = plane + top_row * image.stride;
    if (pitch == row_bytes) {
      stream_.copy(to, lowest, row_bytes * rows);
    } else {
      check(cudaMemcpy2DAsync(to, row_bytes, lowest, pitch, row_bytes, rows, cudaMemcpyDefault, stream_.get()),
            "uploading a frame");
    }
    return reinterpret_cast<const uint8_t*>(to) + top_row * row_bytes;
  };
  image.pixels = upload_plane(image.pixels, image.height, pixels_.get());
  if (chroma_rows > 0) image.chroma = upload_plane(image.chroma, chroma_rows, pixels_.get() + row_bytes * image.height);
  image.stride = static_cast<ptrdiff_t>(row_bytes) * (image.stride < 0 ? -1 : 1);
  return image;
}

}  // namespace tercel::cuda
