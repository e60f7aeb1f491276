#include "tercel/opencv.hpp"

#include <gtest/gtest.h>

namespace tercel {
namespace {

TEST(OpenCvFrame, ARegionKeepsItsStride) {
  const cv::Mat3b image(4, 5);
  const FrameView frame = image(cv::Rect(1, 1, 2, 3));
  EXPECT_EQ(frame.pixels, image.ptr(1, 1));
  EXPECT_EQ(std::tuple(frame.width, frame.height, frame.stride), std::tuple(2, 3, 15));
}

TEST(OpenCvFrame, IsBgrUnlessTheCallerSaysOtherwise) {
  EXPECT_EQ(FrameView(cv::Mat3b(2, 2)).format, PixelFormat::Bgr);
  EXPECT_EQ(FrameView(cv::Mat4b(2, 2)).format, PixelFormat::Bgra);
  EXPECT_EQ(FrameView(cv::Mat1b(2, 2)).format, PixelFormat::Grey);
  EXPECT_EQ(view_of(cv::Mat3b(2, 2), ColourOrder::Rgb).format, PixelFormat::Rgb);
  EXPECT_EQ(view_of(cv::Mat4b(2, 2), ColourOrder::Rgb).format, PixelFormat::Rgba);
}

TEST(OpenCvFrame, OtherMatricesAreRefused) {
  EXPECT_THROW(view_of(cv::Mat()), Error);
  EXPECT_THROW(view_of(cv::Mat1f(2, 2)), Error);
  EXPECT_THROW(view_of(cv::Mat2b(2, 2)), Error);
}

}  // namespace
}  // namespace tercel
