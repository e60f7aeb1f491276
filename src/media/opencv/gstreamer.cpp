#include <gst/gst.h>

#include "base/text.hpp"
#include "media/opencv/owned.hpp"
#include "media/opencv/parts.hpp"
#include "media/opencv/watchdog.hpp"

namespace tercel::media {
namespace {

void shut_down(GstElement* pipeline) {
  gst_element_set_state(pipeline, GST_STATE_NULL);
  gst_object_unref(pipeline);
}

/// The user's pipeline, ending in a sink of ours in place of any of theirs.
std::string completed(std::string_view pipeline) {
  const size_t last = pipeline.rfind('!');
  const std::string_view end = trimmed(pipeline.substr(last + 1));
  if (end.empty() || end.starts_with("appsink")) pipeline = pipeline.substr(0, last);
  return fmt::format("{} ! videoconvert ! video/x-raw,format=BGR ! appsink name=tercel sync=false max-buffers=1",
                     pipeline);
}

/// GStreamer quotes the words of the pipeline that it stumbles on, which may be parts of a password.
std::string message_of(GError* error) {
  const Owned<GError, g_error_free> owner(error);
  const std::string_view text = error->message;
  const bool names_an_element = g_error_matches(error, GST_PARSE_ERROR, GST_PARSE_ERROR_NO_SUCH_ELEMENT) != 0 ||
                                g_error_matches(error, GST_PARSE_ERROR, GST_PARSE_ERROR_NO_SUCH_PROPERTY) != 0;
  const size_t address = text.find("://");
  if (address != std::string_view::npos) return fmt::format("GStreamer: {}://***", text.substr(0, address));
  return fmt::format("GStreamer: {}", names_an_element ? text : text.substr(0, text.find(" to \"")));
}

class Pipeline final : public VideoReader {
 public:
  Pipeline(const std::string& description, const ReadOptions& options) : watchdog_(options) {
    gst_init(nullptr, nullptr);
    GError* error = nullptr;
    pipeline_.reset(
        gst_parse_launch_full(completed(description).c_str(), nullptr, GST_PARSE_FLAG_FATAL_ERRORS, &error));
    if (error != nullptr) throw UnusableSource(message_of(error));
    sink_.reset(gst_bin_get_by_name(GST_BIN(pipeline_.get()), "tercel"));
    bus_.reset(gst_element_get_bus(pipeline_.get()));

    // A live source has nothing to give while it is paused.
    const GstStateChangeReturn paused = gst_element_set_state(pipeline_.get(), GST_STATE_PAUSED);
    check_bus();
    require(paused != GST_STATE_CHANGE_FAILURE, "GStreamer cannot start the pipeline");
    watchdog_.opened(paused == GST_STATE_CHANGE_NO_PREROLL);
    gst_element_set_state(pipeline_.get(), GST_STATE_PLAYING);
    first_ = pull();
  }

  std::optional<Picture> next() override { return first_ ? std::exchange(first_, std::nullopt) : pull(); }
  [[nodiscard]] double frame_rate() const override { return frame_rate_; }
  [[nodiscard]] bool is_live() const override { return watchdog_.live(); }

 private:
  /// Also empties it, or its messages would pile up.
  void check_bus() {
    const Owned<GstMessage, gst_message_unref> message(gst_bus_pop_filtered(bus_.get(), GST_MESSAGE_ERROR));
    if (message == nullptr) return;
    GError* error = nullptr;
    gst_message_parse_error(message.get(), &error, nullptr);
    throw Error(message_of(error));
  }

  std::optional<Picture> pull() {
    constexpr GstClockTime kWait = 50 * GST_MSECOND;
    for (watchdog_.heard();; watchdog_.check()) {
      GstSample* sample = nullptr;
      g_signal_emit_by_name(sink_.get(), "try-pull-sample", kWait, &sample);
      const Owned<GstSample, gst_sample_unref> owner(sample);
      check_bus();
      if (sample != nullptr) return picture_of(sample);
      gboolean ended = FALSE;
      g_object_get(sink_.get(), "eos", &ended, nullptr);
      if (ended != FALSE) return std::nullopt;
    }
  }

  Picture picture_of(GstSample* sample) {
    watchdog_.saw_picture();
    const GstStructure* format = gst_caps_get_structure(gst_sample_get_caps(sample), 0);
    int width = 0;
    int height = 0;
    int frames = 0;
    int seconds = 1;
    gst_structure_get(format, "width", G_TYPE_INT, &width, "height", G_TYPE_INT, &height, "framerate",
                      GST_TYPE_FRACTION, &frames, &seconds, nullptr);
    frame_rate_ = static_cast<double>(frames) / seconds;

    GstBuffer* buffer = gst_sample_get_buffer(sample);
    Picture picture;
    if (GST_BUFFER_PTS_IS_VALID(buffer)) {
      picture.time = static_cast<double>(GST_BUFFER_PTS(buffer)) / GST_SECOND;
      if (is_live()) picture.captured -= age_of(sample);
    }
    const size_t row_bytes = size_t{Image::kChannels} * width;
    const size_t stride = GST_ROUND_UP_4(row_bytes);
    if (GST_BUFFER_FLAG_IS_SET(buffer, GST_BUFFER_FLAG_CORRUPTED) || gst_buffer_get_size(buffer) < stride * height) {
      picture.damage = "parts of the frame are missing";
      return picture;
    }
    cv::Mat pixels(height, width, CV_8UC3);
    for (int y = 0; y < height; ++y) gst_buffer_extract(buffer, y * stride, pixels.ptr(y), row_bytes);
    picture.image = to_image(pixels);
    return picture;
  }

  /// A live source stamps each buffer with the pipeline's running time at its capture.
  [[nodiscard]] std::chrono::nanoseconds age_of(GstSample* sample) const {
    const GstClockTime now = gst_element_get_current_running_time(pipeline_.get());
    const GstClockTime then = gst_segment_to_running_time(gst_sample_get_segment(sample), GST_FORMAT_TIME,
                                                          GST_BUFFER_PTS(gst_sample_get_buffer(sample)));
    return std::chrono::nanoseconds(GST_CLOCK_TIME_IS_VALID(now) && then < now ? now - then : 0);
  }

  Watchdog watchdog_;
  Owned<GstElement, shut_down> pipeline_;
  Owned<GstElement, gst_object_unref> sink_;
  Owned<GstBus, gst_object_unref> bus_;
  std::optional<Picture> first_;  // Read on opening, for its frame rate.
  double frame_rate_ = 0;
};

}  // namespace

std::unique_ptr<VideoReader> read_with_gstreamer(const std::string& pipeline, const ReadOptions& options) {
  return std::make_unique<Pipeline>(pipeline, options);
}

}  // namespace tercel::media
