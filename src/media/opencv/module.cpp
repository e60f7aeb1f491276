#include <cstdlib>
#include <opencv2/core/utils/logger.hpp>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/videoio.hpp>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "media/opencv/parts.hpp"

namespace tercel::media {

cv::Mat to_mat(const Image& image) {
  return {image.height(), image.width(), CV_8UC3, const_cast<uint8_t*>(image.view().pixels)};
}

Image to_image(const cv::Mat& bgr) {
  const auto packed = std::make_shared<cv::Mat>(bgr.isContinuous() ? bgr : bgr.clone());
  return Image(Tensor(DataType::UInt8, {bgr.rows, bgr.cols, Image::kChannels}, packed->data, packed));
}

namespace {

class Capture final : public VideoReader {
 public:
  Capture(const std::string& source, cv::VideoCaptureAPIs api, std::string_view failure) : capture_(source, api) {
    require(capture_.isOpened(), "{}", failure);
  }

  std::optional<Image> next() override {
    cv::Mat frame;
    if (!capture_.read(frame)) return std::nullopt;
    return to_image(frame);
  }
  [[nodiscard]] double frame_rate() const override { return capture_.get(cv::CAP_PROP_FPS); }
  [[nodiscard]] int64_t frame_count() const override {
    return static_cast<int64_t>(std::max(capture_.get(cv::CAP_PROP_FRAME_COUNT), 0.0));
  }

 private:
  cv::VideoCapture capture_;
};

class Encoder final : public VideoWriter {
 public:
  Encoder(const std::filesystem::path& path, cv::Size size, double frame_rate)
      : size_(size), writer_(path.string(), cv::CAP_FFMPEG, codec_for(path), frame_rate, size) {
    require(writer_.isOpened(),
            "cannot write a video there; check the folder, and use .mp4, .mkv, .mov, .avi or .webm");
  }

  void write(const Image& frame) override {
    // OpenCV would drop such a frame without a word.
    require(frame.width() == size_.width && frame.height() == size_.height, "the frames change size");
    writer_.write(to_mat(frame));
  }

 private:
  static int codec_for(const std::filesystem::path& path) {
    return extension_of(path) == ".webm" ? cv::VideoWriter::fourcc('V', 'P', '8', '0')
                                         : cv::VideoWriter::fourcc('m', 'p', '4', 'v');
  }

  cv::Size size_;
  cv::VideoWriter writer_;
};

class Module final : public OpenCv {
 public:
  /// Failures are reported once, by Tercel.
  Module() {
    cv::utils::logging::setLogLevel(cv::utils::logging::LOG_LEVEL_SILENT);
    ::setenv("OPENCV_FFMPEG_LOGLEVEL", "-8", /*overwrite=*/0);
  }

  [[nodiscard]] Image decode(std::span<const uint8_t> bytes) const override {
    const cv::Mat image = translate_errors(
        [&] { return cv::imdecode(cv::_InputArray(bytes.data(), static_cast<int>(bytes.size())), cv::IMREAD_COLOR); });
    require(!image.empty(), "not an image, or a damaged one");
    return to_image(image);
  }

  [[nodiscard]] std::string encode(const Image& image, const std::string& extension) const override {
    require(cv::haveImageWriter(extension), "`{}` names no image format; use .jpg or .png", extension);
    std::vector<uint8_t> bytes;
    require(translate_errors([&] { return cv::imencode(extension, to_mat(image), bytes); }), "cannot encode the image");
    return {bytes.begin(), bytes.end()};
  }

  void draw(Image& image, std::span<const Detection> detections) const override {
    draw_detections(to_mat(image), detections);
  }

  [[nodiscard]] std::unique_ptr<VideoReader> open_video(const std::string& source) const override {
    return std::make_unique<Capture>(source, cv::CAP_FFMPEG, "cannot read a video from it");
  }

  [[nodiscard]] std::unique_ptr<VideoReader> open_camera(const std::string& device) const override {
    return std::make_unique<Capture>(device, cv::CAP_V4L2, "no such camera, or it is in use");
  }

  [[nodiscard]] std::unique_ptr<VideoWriter> create_video(const std::filesystem::path& path, int width, int height,
                                                          double frame_rate) const override {
    return std::make_unique<Encoder>(path, cv::Size(width, height), frame_rate);
  }

  [[nodiscard]] std::unique_ptr<OpenCvNetwork> load_network(const OpenCvModel& model) const override {
    return translate_errors([&] { return read_network(model); });
  }
};

}  // namespace
}  // namespace tercel::media

const tercel::media::OpenCv* tercel_opencv() {
  static const tercel::media::Module module;
  return &module;
}
