#include <cmath>
#include <opencv2/core/utils/logger.hpp>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/videoio.hpp>

#include "base/fail.hpp"
#include "media/opencv/ffmpeg.hpp"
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

class Camera final : public VideoReader {
 public:
  explicit Camera(const std::string& device) : capture_(device, cv::CAP_V4L2) {
    require(capture_.isOpened(), "no such camera, or it is in use");
  }

  std::optional<Picture> next() override {
    if (!capture_.grab()) return std::nullopt;
    Picture picture;
    // Most drivers stamp their buffers with the clock that steady_clock reads. The others are far off it.
    const std::chrono::steady_clock::time_point stamp(
        std::chrono::microseconds(std::llround(1000 * capture_.get(cv::CAP_PROP_POS_MSEC))));
    if (stamp < picture.captured && picture.captured - stamp < std::chrono::seconds(1)) picture.captured = stamp;
    if (cv::Mat frame; capture_.retrieve(frame) && !frame.empty()) {
      picture.image = to_image(frame);
    } else {
      picture.damage = "the frame cannot be decoded";
    }
    return picture;
  }
  [[nodiscard]] double frame_rate() const override { return capture_.get(cv::CAP_PROP_FPS); }
  [[nodiscard]] bool is_live() const override { return true; }

 private:
  cv::VideoCapture capture_;
};

class Module final : public OpenCv {
 public:
  /// Failures are reported once, by Tercel.
  Module() {
    cv::utils::logging::setLogLevel(cv::utils::logging::LOG_LEVEL_SILENT);
    av_log_set_level(AV_LOG_QUIET);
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

  [[nodiscard]] std::map<std::string, std::vector<double>> read_storage(const std::string& text) const override {
    return translate_errors([&] {
      std::map<std::string, std::vector<double>> entries;
      const cv::FileStorage storage(text, cv::FileStorage::READ | cv::FileStorage::MEMORY);
      for (const cv::FileNode& node : storage.root()) {
        const cv::FileNode data = node.isMap() ? node["data"] : node;
        for (const cv::FileNode& item : data) {
          if (item.isInt() || item.isReal()) entries[node.name()].push_back(item.real());
        }
      }
      return entries;
    });
  }

  [[nodiscard]] std::unique_ptr<VideoReader> open_video(const std::string& address,
                                                        const ReadOptions& options) const override {
    return read_with_ffmpeg(address, options);
  }

  [[nodiscard]] std::unique_ptr<VideoReader> open_pipeline(const std::string& pipeline,
                                                           const ReadOptions& options) const override {
    return read_with_gstreamer(pipeline, options);
  }

  [[nodiscard]] std::unique_ptr<VideoReader> open_camera(const std::string& device) const override {
    return std::make_unique<Camera>(device);
  }

  [[nodiscard]] std::unique_ptr<VideoWriter> create_video(const std::filesystem::path& path, int width, int height,
                                                          double frame_rate) const override {
    return write_with_ffmpeg(path, {width, height}, frame_rate);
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
