#include "tercel/opencv.hpp"

#include <gtest/gtest.h>

#include <opencv2/imgproc.hpp>

#include "ops/image_math.hpp"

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

TEST(OpenCvFrame, YuvGivesOpenCvsColours) {
  constexpr int kSide = 64;
  cv::Mat1b planes(kSide * 3 / 2, kSide);
  cv::Mat2b packed(kSide, kSide);
  for (const auto& [yuv, format, code] :
       {std::tuple<cv::Mat, PixelFormat, int>(planes, PixelFormat::Nv12, cv::COLOR_YUV2RGB_NV12),
        {packed, PixelFormat::Yuyv, cv::COLOR_YUV2RGB_YUYV}}) {
    cv::RNG(1).fill(yuv, cv::RNG::UNIFORM, 0, 256);
    cv::Mat3b rgb;
    cv::cvtColor(yuv, rgb, code);
    const ImageView view{yuv.data, kSide, kSide, static_cast<ptrdiff_t>(yuv.step[0]), format, planes.ptr(kSide)};
    for (int i = 0; i < kSide * kSide; ++i) {
      const Colours pixel = yuv_pixel(view, i / kSide, i % kSide);
      ASSERT_EQ(cv::Vec3i(pixel.red, pixel.green, pixel.blue), cv::Vec3i(rgb(i / kSide, i % kSide)));
    }
  }
}

TEST(OpenCvFrame, OtherMatricesAreRefused) {
  EXPECT_THROW(view_of(cv::Mat()), Error);
  EXPECT_THROW(view_of(cv::Mat1f(2, 2)), Error);
  EXPECT_THROW(view_of(cv::Mat2b(2, 2)), Error);
}

}  // namespace
}  // namespace tercel
