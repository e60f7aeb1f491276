#include "flow/field.hpp"

#include <png.h>

#include <cmath>
#include <cstring>
#include <ostream>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "flow/colours.hpp"
#include "media/image.hpp"

namespace tercel::flow {
namespace {

struct FloHeader {
  char tag[4] = {'P', 'I', 'E', 'H'};
  int32_t width = 0;
  int32_t height = 0;
};

constexpr float kKittiSteps = 64;
constexpr float kKittiZero = 32768;

void check_size(int64_t width, int64_t height) {
  require(width > 0 && height > 0 && width * height <= media::kMaxPixels, "a flow field cannot be {}x{}", width,
          height);
}

Field decode_flo(const FileBytes& file) {
  FloHeader header;
  require(file.bytes.size() >= sizeof header, "truncated within its header");
  require(file.text().starts_with("PIEH"), "neither a .flo file, which starts with PIEH, nor a PNG");
  std::memcpy(&header, file.bytes.data(), sizeof header);
  check_size(header.width, header.height);
  const size_t count = size_t{2} * header.width * header.height;
  const size_t expected = sizeof header + count * sizeof(float);
  require(file.bytes.size() == expected, "{}: a {}x{} flow takes {} bytes, and it has {}",
          file.bytes.size() < expected ? "truncated" : "too long", header.width, header.height, expected,
          file.bytes.size());
  Field field{header.width, header.height, std::vector<float>(count)};
  std::memcpy(field.uv.data(), file.bytes.data() + sizeof header, count * sizeof(float));
  for (size_t i = 0; i < count; i += 2) {
    if (!(std::abs(field.uv[i]) <= 1e9F && std::abs(field.uv[i + 1]) <= 1e9F)) field.uv[i] = field.uv[i + 1] = NAN;
  }
  return field;
}

Field decode_kitti(const FileBytes& file) {
  png_image png{.version = PNG_IMAGE_VERSION};
  const std::unique_ptr<png_image, decltype(&png_image_free)> owner(&png, png_image_free);
  const auto check = [&](int succeeded) { require(succeeded != 0, "{}", std::string_view(png.message)); };
  check(png_image_begin_read_from_memory(&png, file.bytes.data(), file.bytes.size()));
  require((png.format & PNG_FORMAT_FLAG_LINEAR) != 0,
          "KITTI's flow has 16 bits a channel, and this has 8: it is a picture, or was saved as one");
  require(png.format == PNG_FORMAT_LINEAR_RGB, "KITTI's flow has three channels; a disparity map has one");
  check_size(png.width, png.height);
  std::vector<uint16_t> levels(size_t{3} * png.width * png.height);
  check(png_image_finish_read(&png, nullptr, levels.data(), 0, nullptr));
  Field field{static_cast<int>(png.width), static_cast<int>(png.height)};
  for (size_t i = 0; i < levels.size(); i += 3) {
    for (const float level : {levels[i], levels[i + 1]})
      field.uv.push_back(levels[i + 2] != 0 ? (level - kKittiZero) / kKittiSteps : NAN);
  }
  return field;
}

}  // namespace

Field read_field(const std::filesystem::path& path) {
  const FileBytes file = map_file(path);
  return within(path.string(),
                [&] { return file.text().starts_with("\x89PNG") ? decode_kitti(file) : decode_flo(file); });
}

void write_flo(const std::filesystem::path& path, const FlowField& field) {
  const FloHeader header{.width = field.width, .height = field.height};
  write_atomically(path, [&](std::ostream& file) {
    file.write(reinterpret_cast<const char*>(&header), sizeof header);
    file.write(reinterpret_cast<const char*>(field.uv.data()), static_cast<std::streamsize>(field.uv.size_bytes()));
  });
}

void write_kitti(const std::filesystem::path& path, const FlowField& field) {
  std::vector<uint16_t> levels;
  for (size_t i = 0; i < field.uv.size(); i += 2) {
    const float u = std::round(field.uv[i] * kKittiSteps) + kKittiZero;
    const float v = std::round(field.uv[i + 1] * kKittiSteps) + kKittiZero;
    const bool fits = u >= 0 && u <= UINT16_MAX && v >= 0 && v <= UINT16_MAX;
    for (const float level : {u, v, 1.0F}) levels.push_back(fits ? static_cast<uint16_t>(level) : 0);
  }
  write_png(path, encode_png(levels.data(), field.width, field.height, PNG_FORMAT_LINEAR_RGB));
}

}  // namespace tercel::flow
