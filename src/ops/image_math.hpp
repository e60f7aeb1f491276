#pragma once

#include <cmath>
#include <cstdint>

#include "base/host_device.hpp"
#include "ops/unary_math.hpp"
#include "tercel/image.hpp"

namespace tercel {

/// How a frame is fitted to the network's input.
enum class Fit : uint8_t {
  Stretch,
  TopLeft,          ///< Scaled to fit, the size truncated: YOLOX.
  Centre,           ///< Scaled to fit, the size rounded, the odd pixel at the bottom or right: Ultralytics.
  CentreTruncated,  ///< The same with the size truncated: Darknet.
  CentreCrop,       ///< Scaled to cover, then cropped: classifiers.
};

/// Where the scaled frame lies in the network's input, in that input's pixels. A crop starts before zero.
struct Placement {
  int left = 0;
  int top = 0;
  int width = 0;
  int height = 0;
};

/// The network's input.
struct Canvas {
  int width = 0;
  int height = 0;
  Fit fit = Fit::Stretch;
  float crop_fraction = 1;  ///< The share of the shorter side that CentreCrop keeps.

  [[nodiscard]] TERCEL_HOST_DEVICE Placement place(const ImageView& image) const {
    if (fit == Fit::Stretch) return {0, 0, width, height};
    // The scale is the exact fraction to / from, so that the side which fills the canvas is not rounded short of it.
    const bool by_width = (int64_t{width} * image.height <= int64_t{height} * image.width) != (fit == Fit::CentreCrop);
    const auto side = static_cast<float>(by_width ? width : height);
    const auto to = static_cast<int64_t>(fit == Fit::CentreCrop ? side / crop_fraction : side);
    const int64_t from = by_width ? image.width : image.height;
    const int64_t rounding = fit == Fit::Centre ? from / 2 : 0;
    const auto scaled = [&](int size) {
      return static_cast<int>(clip<int64_t>((size * to + rounding) / from, 1, INT32_MAX));
    };
    const int w = scaled(image.width);
    const int h = scaled(image.height);
    return fit == Fit::TopLeft ? Placement{0, 0, w, h} : Placement{(width - w) / 2, (height - h) / 2, w, h};
  }
};

TERCEL_HOST_DEVICE constexpr bool is_yuv(PixelFormat format) { return format >= PixelFormat::Nv12; }

/// In the first plane.
TERCEL_HOST_DEVICE constexpr int bytes_per_pixel(PixelFormat format) {
  if (format == PixelFormat::Grey || format == PixelFormat::Nv12) return 1;
  if (format == PixelFormat::Yuyv) return 2;
  return format == PixelFormat::Bgr || format == PixelFormat::Rgb ? 3 : 4;
}

/// The byte of a pixel that holds a colour: 0 for red, 1 for green, 2 for blue.
TERCEL_HOST_DEVICE constexpr int byte_of_colour(PixelFormat format, int colour) {
  if (format == PixelFormat::Grey) return 0;
  return format == PixelFormat::Rgb || format == PixelFormat::Rgba ? colour : 2 - colour;
}

struct Colours {
  int red;
  int green;
  int blue;

  [[nodiscard]] TERCEL_HOST_DEVICE int operator[](int colour) const {
    return colour == 0 ? red : colour == 1 ? green : blue;
  }
};

/// BT.601 with 20 fraction bits, which gives the levels of OpenCV's cvtColor.
TERCEL_HOST_DEVICE inline Colours yuv_pixel(const ImageView& image, int y, int x) {
  const uint8_t* const row = image.pixels + y * image.stride;
  const bool planar = image.format == PixelFormat::Nv12;
  const uint8_t* const pair = planar ? image.chroma + y / 2 * image.stride + (x & ~1) : row + ptrdiff_t{x & ~1} * 2 + 1;
  const int luma = 1'220'542 * (clip<int>(row[planar ? x : ptrdiff_t{x} * 2], 16, 255) - 16) + (1 << 19);
  const int u = pair[0] - 128;
  const int v = pair[planar ? 1 : 2] - 128;
  const auto level = [&](int chroma) { return clip((luma + chroma) >> 20, 0, 255); };
  return {level(1'673'527 * v), level(-852'492 * v - 409'993 * u), level(2'116'026 * u)};
}

/// Bilinear sampling in the fixed point of OpenCV's resize. Detectors are trained and scored on its very levels, and a
/// tenth of a level's difference can move a box by pixels.
struct LinearTap {
  static constexpr int kOne = 2048;

  int first = 0;
  int second = 0;
  int weight = 0;  ///< Of the second, out of kOne.

  /// Blends two levels of a row, keeping 7 fraction bits.
  [[nodiscard]] TERCEL_HOST_DEVICE int across(int left, int right) const {
    return (left * (kOne - weight) + right * weight) >> 4;
  }
  /// Blends two results of across() into a level.
  [[nodiscard]] TERCEL_HOST_DEVICE int down(int upper, int lower) const {
    return (((upper * (kOne - weight)) >> 16) + ((lower * weight) >> 16) + 2) >> 2;
  }
};

/// Pixel centres are at halves.
TERCEL_HOST_DEVICE inline LinearTap linear_tap(int position, int scaled_size, int source_size) {
  const auto centre = static_cast<float>((position + 0.5) * source_size / scaled_size - 0.5);
  const float source = clip(centre, 0.0F, static_cast<float>(source_size - 1));
  const int first = static_cast<int>(source);
  const float fraction = source - static_cast<float>(first);
  return {first, first + 1 < source_size ? first + 1 : first, static_cast<int>(std::rint(fraction * LinearTap::kOne))};
}

/// The level of one colour of the pixel at which two taps meet.
TERCEL_HOST_DEVICE inline int resampled(const ImageView& image, const LinearTap& row, const LinearTap& column,
                                        int colour) {
  const auto at = [&](int y, ptrdiff_t x) -> int {
    if (is_yuv(image.format)) return yuv_pixel(image, y, static_cast<int>(x))[colour];
    return image.pixels[y * image.stride + x * bytes_per_pixel(image.format) + byte_of_colour(image.format, colour)];
  };
  const auto along = [&](int y) { return column.across(at(y, column.first), at(y, column.second)); };
  return row.down(along(row.first), along(row.second));
}

enum class ChannelOrder : uint8_t { Rgb, Bgr, Grey };

struct ImageConversion {
  Canvas canvas;
  ChannelOrder order = ChannelOrder::Rgb;
  float fill = 0;  ///< The level, from 0 to 255, around the frame.
  // Channel c is level * scale[c] + offset[c]. Plain arrays, because device code cannot index std::array.
  float scale[3] = {1, 1, 1};   // NOLINT(*-avoid-c-arrays)
  float offset[3] = {0, 0, 0};  // NOLINT(*-avoid-c-arrays)

  [[nodiscard]] TERCEL_HOST_DEVICE int channels() const { return order == ChannelOrder::Grey ? 1 : 3; }

  /// One element of the tensor.
  [[nodiscard]] TERCEL_HOST_DEVICE float sample(const ImageView& image, const Placement& place, int y, int x,
                                                int channel) const {
    float value = fill;
    if (y >= place.top && y < place.top + place.height && x >= place.left && x < place.left + place.width) {
      const LinearTap row = linear_tap(y - place.top, place.height, image.height);
      const LinearTap column = linear_tap(x - place.left, place.width, image.width);
      const auto colour = [&](int which) { return static_cast<float>(resampled(image, row, column, which)); };
      value = order == ChannelOrder::Grey ? 0.299F * colour(0) + 0.587F * colour(1) + 0.114F * colour(2)
                                          : colour(order == ChannelOrder::Rgb ? channel : 2 - channel);
    }
    return value * scale[channel] + offset[channel];
  }
};

}  // namespace tercel
