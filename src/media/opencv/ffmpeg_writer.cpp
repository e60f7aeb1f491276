#include <opencv2/imgproc.hpp>

extern "C" {
#include <libavutil/imgutils.h>
}

#include "base/files.hpp"
#include "media/opencv/ffmpeg.hpp"
#include "media/opencv/parts.hpp"

namespace tercel::media {
namespace {

constexpr std::string_view kCannotWrite = "cannot write the video";
constexpr std::string_view kWrongContainer = "cannot write such a video; use .mp4, .mkv, .mov, .avi or .webm";

void close_container(AVFormatContext* container) {
  avio_closep(&container->pb);
  avformat_free_context(container);
}

class Encoder final : public VideoWriter {
 public:
  Encoder(const std::filesystem::path& path, cv::Size size, double frame_rate) : size_(size) {
    avformat_alloc_output_context2(std::out_ptr(container_), nullptr, nullptr, path.c_str());
    require(container_ != nullptr, "{}", kWrongContainer);
    open_codec(extension_of(path) == ".webm" ? AV_CODEC_ID_VP8 : AV_CODEC_ID_MPEG4, frame_rate);
    stream_ = avformat_new_stream(container_.get(), nullptr);
    stream_->time_base = codec_->time_base;
    stream_->avg_frame_rate = codec_->framerate;
    avcodec_parameters_from_context(stream_->codecpar, codec_.get());
    check(avio_open(&container_->pb, path.c_str(), AVIO_FLAG_WRITE), kCannotWrite);
    const int status = avformat_write_header(container_.get(), nullptr);
    check(container_->pb->error, kCannotWrite);
    require(status >= 0, "{}", kWrongContainer);
  }

  void write(const Image& image) override {
    cv::Mat pixels = to_mat(image);
    if (pixels.size() != size_) cv::resize(pixels, pixels, size_);
    cv::cvtColor(pixels({0, 0, codec_->width, codec_->height}), planes_, cv::COLOR_BGR2YUV_I420);
    frame_->format = codec_->pix_fmt;
    frame_->width = codec_->width;
    frame_->height = codec_->height;
    frame_->pts = count_++;
    av_image_fill_arrays(frame_->data, frame_->linesize, planes_.data, codec_->pix_fmt, codec_->width, codec_->height,
                         1);
    encode(frame_.get());
  }

  void finish() override {
    encode(nullptr);
    check(av_write_trailer(container_.get()), kCannotWrite);
    check(avio_closep(&container_->pb), kCannotWrite);
  }

 private:
  void open_codec(AVCodecID id, double frame_rate) {
    constexpr int kMostTicks = 65'535;  // MPEG-4's limit for a second.
    const AVCodec* kind = avcodec_find_encoder(id);
    require(kind != nullptr, "FFmpeg has no encoder for {}", avcodec_get_name(id));
    codec_.reset(avcodec_alloc_context3(kind));
    codec_->pix_fmt = AV_PIX_FMT_YUV420P;
    codec_->width = size_.width & ~1;
    codec_->height = size_.height & ~1;
    codec_->framerate = av_d2q(frame_rate, kMostTicks);
    codec_->time_base = av_inv_q(codec_->framerate);
    // Up to a bit for each pixel, and less where a finer quantiser would show no more.
    codec_->bit_rate = std::llround(size_.area() * frame_rate);
    codec_->qmin = 3;
    if ((container_->oformat->flags & AVFMT_GLOBALHEADER) != 0) codec_->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
    check(avcodec_open2(codec_.get(), kind, nullptr), fmt::format("cannot encode {}x{}", size_.width, size_.height));
  }

  /// No frame ends the video.
  void encode(const AVFrame* frame) {
    check(container_->pb->error, kCannotWrite);
    check(avcodec_send_frame(codec_.get(), frame), kCannotWrite);
    while (avcodec_receive_packet(codec_.get(), packet_.get()) == 0) {
      packet_->duration = 1;
      av_packet_rescale_ts(packet_.get(), codec_->time_base, stream_->time_base);
      check(av_interleaved_write_frame(container_.get(), packet_.get()), kCannotWrite);
    }
  }

  cv::Size size_;
  Owned<AVFormatContext, close_container> container_;
  AVStream* stream_ = nullptr;
  Owned<AVCodecContext, avcodec_free_context> codec_;
  Owned<AVPacket, av_packet_free> packet_{av_packet_alloc()};
  Owned<AVFrame, av_frame_free> frame_{av_frame_alloc()};
  cv::Mat planes_;
  int64_t count_ = 0;
};

}  // namespace

std::unique_ptr<VideoWriter> write_with_ffmpeg(const std::filesystem::path& path, cv::Size size, double frame_rate) {
  return std::make_unique<Encoder>(path, size, frame_rate);
}

}  // namespace tercel::media
