// A convolution as a matrix product whose left-hand rows are never built: each output pixel is a row, which the kernel
// reads as runs of the input at fixed offsets from the pixel's first tap.

#include "backends/cpu/conv/algorithms.hpp"
#include "backends/cpu/conv/panels.hpp"
#include "tercel/tensor.hpp"

namespace tercel::cpu {
namespace {

class Direct final : public Convolution {
 public:
  Direct(const ConvProblem& problem, const ConvMethod& method, const ConvWeights& weights, const Workshop& workshop)
      : Convolution(problem, method, workshop.machine),
        depth_(problem.channels / problem.groups),
        output_width_(problem.output_width()),
        in_place_(reads_in_place(problem)),
        pitch_(in_place_ ? problem.pitch : problem.channels),
        window_width_(problem.columns.pad_before + problem.width + problem.columns.pad_after),
        row_stride_(in_place_ ? problem.row_stride : window_width_ * pitch_),
        panels_(problem, weights, 1, problem.taps() * depth_, method.int16, workshop,
                [&](int64_t first, int count, int width, float* panel) {
                  pack(weights.weights, first, count, width, panel);
                }) {
    // A block may start anywhere in a row.
    const int64_t most_rows = std::min(problem.output_height(), ceil_div(units_per_block() - 1, output_width_) + 1);
    if (!in_place_) window_floats_ = whole_lines(element_count({input_rows({0, most_rows}).size(), row_stride_}));

    const int64_t pixel_step = problem.columns.stride * pitch_;
    const int64_t row_step = problem.rows.stride * row_stride_;
    if (most_rows > 1 && row_step != output_width_ * pixel_step) {
      for (int64_t pixel = 0; pixel < most_rows * output_width_; ++pixel) {
        pixel_starts_.push_back(
            static_cast<int>(pixel / output_width_ * row_step + pixel % output_width_ * pixel_step));
      }
    }
    const bool taps_adjoin = problem.columns.dilation * pitch_ == depth_;
    for (int64_t y = 0; y < problem.rows.size; ++y) {
      for (int64_t x = 0; x < (taps_adjoin ? 1 : problem.columns.size); ++x) {
        runs_.push_back(
            static_cast<int>(y * problem.rows.dilation * row_stride_ + x * problem.columns.dilation * pitch_));
      }
    }
  }

  [[nodiscard]] size_t scratch_bytes() const override {
    const int64_t rounded = method().int16 ? units_per_block() * (int16_pitch(depth_, kernels()) + 1) : 0;
    return (window_floats_ + rounded) * sizeof(float);
  }

 private:
  [[nodiscard]] int64_t unit_count(int64_t rows) const override { return rows * output_width_; }

  void compute(const Image& image, Range units, int64_t part, float* scratch) const override {
    const Range pixels = units.shifted(image.rows.begin * output_width_);
    const Range rows = input_rows({pixels.begin / output_width_, (pixels.end - 1) / output_width_ + 1});
    if (!in_place_) copy_window(image.input, rows, scratch);
    const float* left = in_place_ ? image.input + rows.begin * row_stride_ : scratch;

    Product product{.left_pitch = problem().columns.stride * pitch_,
                    .runs = runs_.data(),
                    .run_count = static_cast<int>(runs_.size()),
                    .depth = static_cast<int>(problem().taps() * depth_ / std::ssize(runs_)),
                    .rows = static_cast<int>(pixels.size()),
                    .output_is_cold = !image.in_cache};
    const int64_t first_column = pixels.begin % output_width_;
    if (pixel_starts_.empty()) {
      left += first_column * product.left_pitch;
    } else {
      product.row_starts = &pixel_starts_[first_column];
    }
    if (method().int16) left = round_input(left, product, scratch + window_floats_);

    const auto panels = panels_.part(part, method().parts);
    const Ahead next_block = next_input(image, pixels, rows);
    for (int64_t index = 0; index < std::ssize(panels); ++index) {
      const Panels::Panel& panel = panels[index];
      panel.attach(0, product);
      product.left = left + panel.group * depth_;
      product.bias = panel.bias;
      product.output = image.output.at(pixels.begin, panel.first_filter);
      product.ahead[0] = panels[(index + 1) % panels.size()].ahead(0);
      const Range share = Range{0, next_block.bytes}.piece(index, std::ssize(panels));
      product.ahead[1] = {static_cast<const std::byte*>(next_block.data) + share.begin, share.size()};
      (method().int16 ? kernels().multiply_int16 : kernels().multiply_float)(product);
    }
  }

  /// The input rows, padding included, under some output rows.
  [[nodiscard]] Range input_rows(Range output) const {
    const WindowAxis& axis = problem().rows;
    return {axis.source(output.begin, 0), axis.source(output.end - 1, axis.size - 1) + 1};
  }

  /// What the next block, which this worker will probably take, reads and this one does not.
  [[nodiscard]] Ahead next_input(const Image& image, Range pixels, Range rows) const {
    const ConvProblem& conv = problem();
    if (pixels.end == conv.output_pixels() || conv.pitch > 2 * conv.channels || conv.channel_stride != 1)
      return {image.input, 0};
    const bool pointwise = in_place_ && pixel_starts_.empty() && conv.taps() == 1;
    const int64_t start =
        pointwise ? pixels.end * conv.pitch : std::clamp<int64_t>(rows.end, 0, conv.height) * conv.row_stride;
    const int64_t floats = pixels.size() * conv.rows.stride * conv.columns.stride * conv.pitch;
    return {image.input + start, floats * ptrdiff_t{sizeof(float)}};
  }

  void copy_window(const float* input, Range rows, float* window) const {
    const ConvProblem& conv = problem();
    const int64_t before = conv.columns.pad_before * pitch_;
    const int64_t inside = conv.width * pitch_;
    for (int64_t y = rows.begin; y < rows.end; ++y, window += row_stride_) {
      if (y < 0 || y >= conv.height) {
        std::fill_n(window, row_stride_, 0.0F);
        continue;
      }
      std::fill_n(window, before, 0.0F);
      kernels().copy_matrix({input + y * conv.row_stride, conv.pitch, conv.channel_stride}, {window + before, pitch_},
                            conv.width, conv.channels);
      std::fill(window + before + inside, window + row_stride_, 0.0F);
    }
  }

  /// Rounds the product's rows to int16, points it at them, and returns their address.
  const float* round_input(const float* rows, Product& product, float* words) const {
    const int64_t pitch = int16_pitch(depth_, kernels());
    float* const scales = words + product.rows * pitch;
    kernels().round_rows({rows, product.left_pitch, product.row_starts, product.rows, product.depth, panels_.gains(),
                          words, pitch, scales});
    product.left_pitch = pitch;
    product.row_starts = nullptr;
    product.depth = ceil_div(product.depth, 2);
    product.row_scales = scales;
    return words;
  }

  /// A panel's rows are [tap][channel].
  void pack(const float* weights, int64_t first, int count, int width, float* panel) const {
    const int64_t taps = problem().taps();
    for (int64_t channel = 0; channel < depth_; ++channel) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        for (int column = 0; column < count; ++column) {
          panel[(tap * depth_ + channel) * width + column] =
              flushed(weights[((first + column) * depth_ + channel) * taps + tap]);
        }
      }
    }
  }

  int64_t depth_;  ///< The channels of a group.
  int64_t output_width_;
  bool in_place_;
  // Of what the product reads: the input or the window.
  int64_t pitch_;
  int64_t window_width_;
  int64_t row_stride_;
  int64_t window_floats_ = 0;
  std::vector<int> pixel_starts_;  ///< Empty where the pixels are evenly spaced.
  std::vector<int> runs_;
  Panels panels_;
};

}  // namespace

std::unique_ptr<Convolution> make_direct(const ConvProblem& problem, const ConvMethod& method,
                                         const ConvWeights& weights, const Workshop& workshop) {
  return std::make_unique<Direct>(problem, method, weights, workshop);
}

}  // namespace tercel::cpu
