// A frame's pixels to a tensor, a row at a time from tables of where each element samples.

#include "backends/cpu/layers/layer.hpp"
#include "ops/image_to_tensor.hpp"

namespace tercel::cpu {
namespace {

class ImageLayer final : public Layer {
 public:
  static OperandLayouts layouts(const Node& node) { return all_channels_last(node); }

  ImageLayer(const ImageToTensor& op, const Site& site)
      : kernels_(site.kernels()),
        conversion_(op.conversion),
        output_(site.step.writes[0]),
        pitch_(site.step.writes[0].pitch()),
        channels_(conversion_.channels()),
        count_(conversion_.canvas.width * channels_),
        padded_(whole_lines(count_)) {
    site.step.kernel = "resize frame";
    site.step.scratch_bytes = kTables * padded_ * sizeof(float);
    for (int i = 0; i < count_; ++i)
      blank_.push_back(conversion_.fill * conversion_.scale[i % channels_] + conversion_.offset[i % channels_]);
  }

  [[nodiscard]] size_t scratch_bytes() const override { return padded_ * sizeof(float) + 2 * picked_bytes(); }

  void run(const Call& call) const override {
    const ImageView& image = call.frame.image;
    const Placement place = conversion_.canvas.place(image);
    const int64_t row_bytes =
        is_yuv(image.format) ? picked_bytes() : int64_t{image.width} * bytes_per_pixel(image.format);
    const bool mixes_colours = conversion_.order == ChannelOrder::Grey && image.format != PixelFormat::Grey;
    const bool tabulated = row_bytes >= kernels_.window_bytes && row_bytes <= INT32_MAX && !mixes_colours;
    const RowSamples samples =
        tabulated ? tabulate(image, place, static_cast<int>(row_bytes), call.shared_scratch) : RowSamples{};
    const int width = conversion_.canvas.width;

    call.workers.share(conversion_.canvas.height, count_, [&](Range rows, float* scratch) {
      for (auto y = static_cast<int>(rows.begin); y < rows.end; ++y) {
        float* const target = call.at(output_) + y * pitch_ * width;
        float* const packed = pitch_ == channels_ ? target : scratch;
        if (y < place.top || y >= place.top + place.height) {
          std::copy(blank_.begin(), blank_.end(), packed);
        } else if (tabulated) {
          const LinearTap tap = linear_tap(y - place.top, place.height, image.height);
          auto* const picked = reinterpret_cast<uint8_t*>(scratch + padded_);
          const auto row = [&](int source, uint8_t* room) {
            return is_yuv(image.format) ? pick_pixels(image, source, call.shared_scratch, room)
                                        : image.pixels + source * image.stride;
          };
          const uint8_t* const upper = row(tap.first, picked);
          kernels_.sample_rows(samples, upper, tap.weight == 0 ? upper : row(tap.second, picked + picked_bytes()),
                               tap.weight, packed);
        } else {
          for (int i = 0; i < count_; ++i)
            packed[i] = conversion_.sample(image, place, y, i / channels_, i % channels_);
        }
        if (packed != target) kernels_.copy_matrix({packed, channels_}, {target, pitch_}, width, channels_);
      }
    });
  }

 private:
  static constexpr int kTables = 8;
  static constexpr int kPickedTable = 6;  ///< Two entries for each output pixel.

  [[nodiscard]] int64_t picked_bytes() const { return whole_lines(int64_t{6} * conversion_.canvas.width); }

  /// Of a row in YUV, only the two pixels that each output pixel blends are made RGB.
  const uint8_t* pick_pixels(const ImageView& frame, int y, const std::byte* tables, uint8_t* to) const {
    const ImageView image = frame;  // A copy, which the stores cannot alias.
    const int* const columns = reinterpret_cast<const int*>(tables) + kPickedTable * padded_;
    for (ptrdiff_t i = 0, count = ptrdiff_t{2} * conversion_.canvas.width; i < count; ++i) {
      const Colours pixel = yuv_pixel(image, y, columns[i]);
      for (int colour = 0; colour < 3; ++colour) to[3 * i + colour] = static_cast<uint8_t>(pixel[colour]);
    }
    return to;
  }

  /// Where each element of an output row comes from. Beside the frame the scale is zero, and the offset is the fill.
  RowSamples tabulate(const ImageView& image, const Placement& place, int row_bytes, std::byte* memory) const {
    auto* const firsts = reinterpret_cast<int*>(memory);
    int* const seconds = firsts + padded_;
    int* const windows = seconds + padded_;
    int* const weights = windows + padded_;
    auto* const scales = reinterpret_cast<float*>(weights + padded_);
    float* const offsets = scales + padded_;

    int* const picked = firsts + kPickedTable * padded_;
    const PixelFormat format = is_yuv(image.format) ? PixelFormat::Rgb : image.format;
    const int pixel_bytes = bytes_per_pixel(format);
    for (int x = 0, i = 0; i < padded_; ++x) {
      const int scaled = std::clamp(x - place.left, 0, place.width - 1);
      const bool inside = scaled == x - place.left && i < count_;
      LinearTap tap = linear_tap(scaled, place.width, image.width);
      if (is_yuv(image.format)) {
        const int pair = 2 * std::min(x, conversion_.canvas.width - 1);
        if (i < count_) picked[pair] = tap.first, picked[pair + 1] = tap.second;
        tap = {pair, pair + 1, tap.weight};
      }
      for (int channel = 0; channel < channels_ && i < padded_; ++channel, ++i) {
        const int byte = byte_of_colour(format, conversion_.order == ChannelOrder::Rgb ? channel : 2 - channel);
        firsts[i] = tap.first * pixel_bytes + byte;
        seconds[i] = tap.second * pixel_bytes + byte;
        weights[i] = tap.weight;
        scales[i] = inside ? conversion_.scale[channel] : 0;
        offsets[i] = inside ? conversion_.offset[channel] : blank_[channel];
      }
    }
    const int lanes = kernels_.lanes;
    bool windowed = true;
    for (int i = 0; i < padded_; i += lanes) {
      const int start = windows[i / lanes] =
          std::min(*std::min_element(firsts + i, firsts + i + lanes), row_bytes - kernels_.window_bytes);
      windowed = windowed && *std::max_element(seconds + i, seconds + i + lanes) < start + kernels_.window_bytes;
    }
    return {count_, row_bytes, firsts, seconds, weights, scales, offsets, windowed ? windows : nullptr};
  }

  const Kernels& kernels_;
  ImageConversion conversion_;
  Place output_;
  int64_t pitch_;
  int channels_;
  int count_;  ///< The elements of an output row.
  int64_t padded_;
  std::vector<float> blank_;  ///< A row above or below the frame.
};

}  // namespace

const LayerKind kImageLayer = layer_kind<ImageToTensor, ImageLayer>();

}  // namespace tercel::cpu
