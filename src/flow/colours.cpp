#include "flow/colours.hpp"

#include <png.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <ostream>

#include "base/fail.hpp"
#include "base/files.hpp"

namespace tercel::flow {
namespace {

/// The blue, green and red of a direction, from 0 to 1 around the wheel. Hues that look alike lie closer together.
std::array<float, 3> hue(float turn) {
  struct Stop {
    float place;
    std::array<float, 3> colour;
  };
  static constexpr std::array<Stop, 7> kStops{{{0, {0, 0, 1}},
                                               {15, {0, 1, 1}},
                                               {21, {0, 1, 0}},
                                               {25, {1, 1, 0}},
                                               {36, {1, 0, 0}},
                                               {49, {1, 0, 1}},
                                               {55, {0, 0, 1}}}};
  const float place = turn * kStops.back().place;
  const auto* to =
      std::find_if(kStops.begin() + 1, kStops.end() - 1, [&](const Stop& stop) { return stop.place > place; });
  const float share = (place - to[-1].place) / (to->place - to[-1].place);
  std::array<float, 3> colour{};
  for (size_t i = 0; i < colour.size(); ++i) colour[i] = to[-1].colour[i] + share * (to->colour[i] - to[-1].colour[i]);
  return colour;
}

}  // namespace

float typical_reach(const FlowField& field) {
  std::vector<float> squares{0};
  for (size_t i = 0; i < field.uv.size(); i += 2) {
    if (const float square = field.uv[i] * field.uv[i] + field.uv[i + 1] * field.uv[i + 1]; std::isfinite(square))
      squares.push_back(square);
  }
  const auto high = squares.begin() + std::ssize(squares) * 99 / 100;
  std::ranges::nth_element(squares, high);
  return std::max(std::sqrt(*high), 1.0F);
}

media::Image paint(const FlowField& field, float reach) {
  media::Image picture(field.width, field.height);
  uint8_t* pixel = picture.row(0);
  for (size_t i = 0; i < field.uv.size(); i += 2, pixel += media::Image::kChannels) {
    const float u = field.uv[i];
    const float v = field.uv[i + 1];
    const float length = std::sqrt(u * u + v * v) / reach;
    if (!std::isfinite(length)) continue;
    const auto colour = hue((std::atan2(-v, -u) * std::numbers::inv_pi_v<float> + 1) / 2);
    for (size_t channel = 0; channel < colour.size(); ++channel) {
      pixel[channel] = static_cast<uint8_t>(255 * (1 - std::min(length, 1.0F) * (1 - colour[channel])));
    }
  }
  return picture;
}

std::vector<uint8_t> encode_png(const void* pixels, int width, int height, uint32_t format) {
  png_image png{.version = PNG_IMAGE_VERSION,
                .width = static_cast<uint32_t>(width),
                .height = static_cast<uint32_t>(height),
                .format = format,
                .flags = PNG_IMAGE_FLAG_FAST};
  size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::vector<uint8_t> bytes(size);
  if (png_image_write_to_memory(&png, bytes.data(), &size, 0, pixels, 0, nullptr) == 0)
    fail("{}", std::string_view(png.message));
  return {bytes.begin(), bytes.begin() + static_cast<ptrdiff_t>(size)};
}

std::vector<uint8_t> encode_png(const media::Image& image) {
  return encode_png(image.view().pixels, image.width(), image.height(), PNG_FORMAT_BGR);
}

void write_png(const std::filesystem::path& path, std::span<const uint8_t> png) {
  write_atomically(path,
                   [&](std::ostream& file) { file.write(reinterpret_cast<const char*>(png.data()), std::ssize(png)); });
}

}  // namespace tercel::flow
