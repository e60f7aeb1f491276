#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "media/video_reader.hpp"
#include "tercel/detection.hpp"

namespace tercel::media {

/// Frames are scaled to its size. Both functions throw if the file cannot be written.
class VideoWriter {
 public:
  virtual ~VideoWriter() = default;
  virtual void write(const Image& frame) = 0;
  virtual void finish() = 0;
};

/// A model in OpenCV's DNN module.
class OpenCvNetwork {
 public:
  virtual ~OpenCvNetwork() = default;
  /// Takes and gives float32. The outputs last until the next run.
  virtual std::vector<Tensor> run(std::span<const Tensor> inputs) = 0;
};

struct OpenCvModel {
  std::filesystem::path path;
  std::filesystem::path darknet_weights;  ///< Empty for ONNX.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  int threads = 0;
};

/// What Tercel asks of OpenCV, and of the FFmpeg and GStreamer beneath it. It lives in a module of its own, as loading
/// it takes a tenth of a second.
class OpenCv {
 public:
  virtual ~OpenCv() = default;

  [[nodiscard]] virtual Image decode(std::span<const uint8_t> bytes) const = 0;
  [[nodiscard]] virtual std::string encode(const Image& image, const std::string& extension) const = 0;
  virtual void draw(Image& image, std::span<const Detection> detections) const = 0;

  /// The numbers and matrices at the top of a cv::FileStorage document.
  [[nodiscard]] virtual std::map<std::string, std::vector<double>> read_storage(const std::string& text) const = 0;

  /// An absolute path, or the address of a stream.
  [[nodiscard]] virtual std::unique_ptr<VideoReader> open_video(const std::string& address,
                                                                const ReadOptions& options) const = 0;
  /// In the syntax of gst-launch, with or without a last appsink.
  [[nodiscard]] virtual std::unique_ptr<VideoReader> open_pipeline(const std::string& pipeline,
                                                                   const ReadOptions& options) const = 0;
  /// A device such as /dev/video0.
  [[nodiscard]] virtual std::unique_ptr<VideoReader> open_camera(const std::string& device) const = 0;
  [[nodiscard]] virtual std::unique_ptr<VideoWriter> create_video(const std::filesystem::path& path, int width,
                                                                  int height, double frame_rate) const = 0;

  [[nodiscard]] virtual std::unique_ptr<OpenCvNetwork> load_network(const OpenCvModel& model) const = 0;
};

/// Loads the module on the first call. Throws if it is absent.
const OpenCv& opencv();

}  // namespace tercel::media

/// The module's one symbol.
extern "C" [[gnu::visibility("default")]] const tercel::media::OpenCv* tercel_opencv();
