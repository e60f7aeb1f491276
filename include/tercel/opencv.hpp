#pragma once

#include <concepts>
#include <opencv2/core/mat.hpp>

#include "tercel/error.hpp"
#include "tercel/frame_view.hpp"

namespace tercel {

enum class ColourOrder : uint8_t { Bgr, Rgb };

/// The pixels of an 8-bit matrix of 1, 3 or 4 channels, which may be a region of a larger one.
inline ImageView view_of(const cv::Mat& image, ColourOrder order = ColourOrder::Bgr) {
  if (image.empty()) throw Error("the cv::Mat is empty");
  if (image.dims != 2 || image.depth() != CV_8U || image.channels() == 2 || image.channels() > 4) {
    throw Error("a frame is an 8-bit cv::Mat of 1, 3 or 4 channels; convertTo() makes one");
  }
  const bool rgb = order == ColourOrder::Rgb;
  PixelFormat format = PixelFormat::Grey;
  if (image.channels() == 3) format = rgb ? PixelFormat::Rgb : PixelFormat::Bgr;
  if (image.channels() == 4) format = rgb ? PixelFormat::Rgba : PixelFormat::Bgra;
  return {image.data, image.cols, image.rows, static_cast<ptrdiff_t>(image.step[0]), format};
}

template <std::derived_from<cv::Mat> Mat>
struct ImageAdapter<Mat> {
  static ImageView view(const cv::Mat& image) { return view_of(image); }
};

}  // namespace tercel
