#include "media/image.hpp"

#include <ostream>
#include <set>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "media/decoders.hpp"
#include "media/opencv.hpp"

namespace tercel::media {

Image::Image(int64_t width, int64_t height) {
  require(width * height <= kMaxPixels, "a {}x{} image is past the limit of {} pixels", width, height, kMaxPixels);
  pixels_ = Tensor(DataType::UInt8, {height, width, kChannels});
}

Image read_image(const std::filesystem::path& path) {
  const FileBytes file = map_file(path);
  const std::span bytes(reinterpret_cast<const uint8_t*>(file.bytes.data()), file.bytes.size());
  return within(path.string(), [&] {
    if (file.text().starts_with("\xFF\xD8\xFF")) return decode_jpeg(bytes);
    if (file.text().starts_with("\x89PNG")) return decode_png(bytes);
    return within("neither JPEG nor PNG", opencv).decode(bytes);
  });
}

void write_image(const std::filesystem::path& path, const Image& image) {
  const std::string bytes = within(path.string(), [&] { return opencv().encode(image, extension_of(path)); });
  write_atomically(path, [&](std::ostream& file) { file << bytes; });
}

bool has_image_extension(const std::filesystem::path& path) {
  static const std::set<std::string> known{".bmp", ".jfif", ".jp2", ".jpeg", ".jpg",  ".pbm", ".pgm",
                                           ".png", ".pnm",  ".ppm", ".tif",  ".tiff", ".webp"};
  return known.contains(extension_of(path));
}

}  // namespace tercel::media
