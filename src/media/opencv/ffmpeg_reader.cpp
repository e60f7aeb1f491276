#include <fcntl.h>
#include <poll.h>

#include <array>
#include <cmath>
#include <cstdio>

extern "C" {
#include <libavutil/display.h>
#include <libswscale/swscale.h>
}

#include "media/opencv/ffmpeg.hpp"
#include "media/opencv/parts.hpp"
#include "media/opencv/watchdog.hpp"

namespace tercel::media {
namespace {

int close_file(FILE* file) { return std::fclose(file); }

class Decoder final : public VideoReader {
 public:
  Decoder(const std::string& address, const ReadOptions& options) : watchdog_(options) {
    std::error_code no_file;
    open_container(std::filesystem::is_fifo(address, no_file) ? open_pipe(address) : address);
    open_codec();
  }

  std::optional<Picture> next() override {
    watchdog_.heard();
    while (true) {
      int status = avcodec_receive_frame(codec_.get(), frame_.get());
      if (status == 0) return picture();
      if (status == AVERROR_EOF) break;
      if (status == AVERROR(EAGAIN)) status = send_packet();
      // A live stream is joined in the middle, and makes no sense before a key frame.
      if (status < 0 && (started_ || !is_live())) return Picture{.damage = "the frame cannot be decoded"};
    }
    if (ending_ != AVERROR_EOF) check(ending_, "cannot read on");
    return std::nullopt;
  }

  [[nodiscard]] double frame_rate() const override {
    const AVRational rate = stream_->avg_frame_rate.num > 0 ? stream_->avg_frame_rate : stream_->r_frame_rate;
    return rate.num > 0 && rate.den > 0 ? av_q2d(rate) : 0;
  }
  [[nodiscard]] int64_t frame_count() const override {
    if (stream_->nb_frames > 0 || container_->duration <= 0) return stream_->nb_frames;
    return std::llround(static_cast<double>(container_->duration) / AV_TIME_BASE * frame_rate());
  }
  [[nodiscard]] bool is_live() const override { return watchdog_.live(); }

 private:
  /// FFmpeg's own calls would block on a pipe, where the watchdog cannot end them.
  std::string open_pipe(const std::string& path) {
    constexpr int kPollMilliseconds = 50;
    constexpr int kPipeBytes = 1 << 20;
    // To close it on a writer that only pauses would end that writer, or lose the header.
    watchdog_.wait_for_ever();
    pipe_.reset(::fdopen(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC), "r"));
    require(pipe_ != nullptr, "cannot open the pipe");
    pollfd wanted{::fileno(pipe_.get()), POLLIN};
    ::fcntl(wanted.fd, F_SETPIPE_SZ, kPipeBytes);
    while (::poll(&wanted, 1, kPollMilliseconds) <= 0) watchdog_.check();
    return fmt::format("pipe:{}", wanted.fd);
  }

  void open_container(const std::string& address) {
    AVFormatContext* container = avformat_alloc_context();
    container->interrupt_callback = {[](void* watchdog) -> int { return static_cast<Watchdog*>(watchdog)->expired(); },
                                     &watchdog_};
    // Whatever is read for probing comes late.
    constexpr int kLiveProbeBytes = 8192;
    if (is_live()) container->format_probesize = kLiveProbeBytes;
    AVDictionary* settings = nullptr;
    av_dict_set(&settings, "rtsp_flags", "prefer_tcp", 0);
    const int status = avformat_open_input(&container, address.c_str(), nullptr, &settings);
    av_dict_free(&settings);
    container_.reset(container);
    watchdog_.check();
    if (status == AVERROR_PROTOCOL_NOT_FOUND) throw UnusableSource("no such kind of address");
    check(status, "cannot read a video from it");

    // A file on a web server has a length. RTSP, which has no byte stream, is live whatever it claims.
    const auto video = [&] { return av_find_best_stream(container, AVMEDIA_TYPE_VIDEO, -1, -1, nullptr, 0); };
    const bool known = video() >= 0 && container->streams[video()]->codecpar->codec_id != AV_CODEC_ID_NONE;
    const bool has_length = container->duration > 0 || (known && container->streams[video()]->duration > 0);
    watchdog_.opened(pipe_ != nullptr || container->pb == nullptr || !has_length);
    if (!is_live() || !known) avformat_find_stream_info(container, nullptr);
    watchdog_.check();
    require(video() >= 0, "it holds no video");
    stream_ = container->streams[video()];
  }

  void open_codec() {
    const AVCodecID id = stream_->codecpar->codec_id;
    const AVCodec* kind = avcodec_find_decoder(id);
    require(kind != nullptr, "FFmpeg has no decoder for {}", avcodec_get_name(id));
    codec_.reset(avcodec_alloc_context3(kind));
    avcodec_parameters_to_context(codec_.get(), stream_->codecpar);
    codec_->max_pixels = kMaxPixels;
    codec_->thread_count = is_live() ? 1 : 0;  // Each further thread holds a frame back.
    // Other decoders mark the frames that they have patched up.
    if (id == AV_CODEC_ID_MJPEG) codec_->err_recognition |= AV_EF_EXPLODE;
    check(avcodec_open2(codec_.get(), kind, nullptr), "cannot decode it");
  }

  /// Gives the decoder the video's next packet, or tells it of the end.
  int send_packet() {
    do {
      av_packet_unref(packet_.get());
      ending_ = av_read_frame(container_.get(), packet_.get());
      watchdog_.check();
    } while (ending_ == AVERROR(EAGAIN) || (ending_ >= 0 && packet_->stream_index != stream_->index));
    watchdog_.heard();
    arrived_ = std::chrono::steady_clock::now();
    return avcodec_send_packet(codec_.get(), ending_ >= 0 ? packet_.get() : nullptr);
  }

  Picture picture() {
    started_ = true;
    watchdog_.saw_picture();
    Picture picture{.captured = arrived_};
    if (frame_->best_effort_timestamp != AV_NOPTS_VALUE) {
      picture.time = static_cast<double>(frame_->best_effort_timestamp) * av_q2d(stream_->time_base);
    }
    if (frame_->decode_error_flags != 0 || (frame_->flags & AV_FRAME_FLAG_CORRUPT) != 0) {
      picture.damage = "parts of the frame are missing";
    } else {
      picture.image = to_image(upright(to_bgr()));
    }
    return picture;
  }

  cv::Mat to_bgr() {
    const int width = frame_->width;
    const int height = frame_->height;
    scaler_.reset(sws_getCachedContext(scaler_.release(), width, height, static_cast<AVPixelFormat>(frame_->format),
                                       width, height, AV_PIX_FMT_BGR24, SWS_BICUBIC, nullptr, nullptr, nullptr));
    require(scaler_ != nullptr, "cannot convert its pixels");
    // The converter writes whole vectors.
    cv::Mat padded(height + 1, static_cast<int>(cv::alignSize(width, 16)), CV_8UC3);
    const std::array<uint8_t*, 4> planes{padded.data};
    const std::array<int, 4> strides{static_cast<int>(padded.step)};
    sws_scale(scaler_.get(), frame_->data, frame_->linesize, 0, height, planes.data(), strides.data());
    return padded({0, 0, width, height});
  }

  [[nodiscard]] cv::Mat upright(const cv::Mat& image) const {
    const uint8_t* matrix = av_stream_get_side_data(stream_, AV_PKT_DATA_DISPLAYMATRIX, nullptr);
    if (matrix == nullptr) return image;
    const long clockwise = std::lround(-av_display_rotation_get(reinterpret_cast<const int32_t*>(matrix)) / 90) & 3;
    if (clockwise == 0) return image;
    constexpr std::array kTurns{cv::ROTATE_90_CLOCKWISE, cv::ROTATE_180, cv::ROTATE_90_COUNTERCLOCKWISE};
    cv::Mat turned;
    cv::rotate(image, turned, kTurns[clockwise - 1]);
    return turned;
  }

  Watchdog watchdog_;
  Owned<FILE, close_file> pipe_;
  Owned<AVFormatContext, avformat_close_input> container_;
  AVStream* stream_ = nullptr;
  Owned<AVCodecContext, avcodec_free_context> codec_;
  Owned<AVPacket, av_packet_free> packet_{av_packet_alloc()};
  Owned<AVFrame, av_frame_free> frame_{av_frame_alloc()};
  Owned<SwsContext, sws_freeContext> scaler_;
  std::chrono::steady_clock::time_point arrived_;
  int ending_ = 0;
  bool started_ = false;
};

}  // namespace

std::unique_ptr<VideoReader> read_with_ffmpeg(const std::string& address, const ReadOptions& options) {
  return std::make_unique<Decoder>(address, options);
}

}  // namespace tercel::media
