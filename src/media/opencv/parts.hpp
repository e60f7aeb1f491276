#pragma once

#include <algorithm>
#include <opencv2/core.hpp>

#include "base/fail.hpp"
#include "media/opencv.hpp"

namespace tercel::media {

/// These two share the pixels.
cv::Mat to_mat(const Image& image);
Image to_image(const cv::Mat& bgr);

/// Runs `work`, and turns OpenCV's exceptions into one-line Errors.
template <typename Work>
auto translate_errors(Work work) {
  try {
    return work();
  } catch (const cv::Exception& error) {
    std::string message = error.err;
    std::ranges::replace(message, '\n', ' ');
    fail("OpenCV {} failed: {}", CV_VERSION, message);
  }
}

void draw_detections(cv::Mat canvas, std::span<const Detection> detections);
std::unique_ptr<OpenCvNetwork> read_network(const OpenCvModel& model);

// cv::VideoCapture hides a change of size, takes a damaged frame for the end, names no causes, and cannot be woken
// from a source that stalls. So these two use its libraries directly.
std::unique_ptr<VideoReader> read_with_ffmpeg(const std::string& address, const ReadOptions& options);
std::unique_ptr<VideoReader> read_with_gstreamer(const std::string& pipeline, const ReadOptions& options);
// cv::VideoWriter does not tell when it fails to write.
std::unique_ptr<VideoWriter> write_with_ffmpeg(const std::filesystem::path& path, cv::Size size, double frame_rate);

}  // namespace tercel::media
