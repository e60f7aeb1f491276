#include <libexif/exif-data.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <vector>

#include "media/decoders.hpp"

namespace tercel::media {
namespace {

constexpr int kAsStored = 1;

int orientation_in(std::span<const uint8_t> exif) {
  if (exif.empty()) return kAsStored;
  std::vector<uint8_t> block{'E', 'x', 'i', 'f', 0, 0};
  block.resize(block.size() + exif.size());
  std::copy_backward(exif.begin(), exif.end(), block.end());
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(exif_data_new_from_data(block.data(), block.size()),
                                                                   exif_data_unref);
  const ExifEntry* entry = data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < sizeof(ExifShort)) return kAsStored;
  return exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
}

}  // namespace

Image upright(Image image, std::span<const uint8_t> exif) {
  const int orientation = orientation_in(exif);
  if (orientation <= kAsStored || orientation > 8) return image;

  // Each orientation is a choice of the stored corner to start from, and of the stored axis that runs to the right.
  const bool from_right = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool from_bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const bool transposed = orientation >= 5;

  const ptrdiff_t row_bytes = ptrdiff_t{image.width()} * Image::kChannels;
  const uint8_t* corner =
      image.row(from_bottom ? image.height() - 1 : 0) + (from_right ? row_bytes - Image::kChannels : 0);
  ptrdiff_t step_right = from_right ? -Image::kChannels : Image::kChannels;
  ptrdiff_t step_down = from_bottom ? -row_bytes : row_bytes;
  int width = image.width();
  int height = image.height();
  if (transposed) {
    std::swap(step_right, step_down);
    std::swap(width, height);
  }

  Image result(width, height);
  for (int y = 0; y < height; ++y) {
    uint8_t* row = result.row(y);
    for (int x = 0; x < width; ++x) {
      std::memcpy(row + x * Image::kChannels, corner + y * step_down + x * step_right, Image::kChannels);
    }
  }
  return result;
}

}  // namespace tercel::media
