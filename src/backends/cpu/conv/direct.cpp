// A convolution as a matrix product whose left-hand rows are never built: each output pixel is a row, which the kernel
// reads as runs of the input at fixed offsets from the pixel's first tap.

#include <cstring>

#include "backends/cpu/conv/algorithms.hpp"
#include "backends/cpu/conv/panels.hpp"
#include "tercel/tensor.hpp"

namespace tercel::cpu {
namespace {

/// bias - step * sum of weight * (zero point - centre): what the kernel's sum over plain bytes is too large by.
std::vector<float> bias_of(const ConvProblem& problem, const ConvWeights& weights, int centre) {
  std::vector<float> bias(weights.bias, weights.bias + problem.filters);
  const int64_t depth = problem.channels / problem.groups;
  const float* weight = weights.weights;
  for (int64_t filter = 0; problem.bytes && filter < problem.filters; ++filter) {
    const float* zeros = weights.input_zeros + filter / (problem.filters / problem.groups) * depth;
    double excess = 0;
    for (int64_t channel = 0; channel < depth; ++channel) {
      float sum = 0;
      for (int64_t tap = problem.taps(); tap > 0; --tap) sum += *weight++;
      excess += double{sum} * (zeros[channel] - static_cast<float>(centre));
    }
    bias[filter] = static_cast<float>(bias[filter] - weights.steps[filter] * excess);
  }
  return bias;
}

class DirectConvolution final : public Convolution {
 public:
  DirectConvolution(const ConvProblem& problem, const ConvMethod& method, const ConvWeights& weights,
                    const Workshop& workshop)
      : Convolution(problem, method, workshop.machine),
        depth_(problem.channels / problem.groups),
        output_width_(problem.output_width()),
        in_place_(reads_in_place(problem, method)),
        per_word_(terms_per_word(method.arithmetic, kernels())),
        pitch_(in_place_ ? problem.pitch : problem.channels),
        window_width_(problem.columns.pad_before + problem.width + problem.columns.pad_after),
        row_stride_(in_place_ ? problem.row_stride
                              : round_up(window_width_ * pitch_, rounds_window() ? pair_floats() : 1)),
        run_taps_(problem.columns.dilation * pitch_ == depth_ ? problem.columns.size : 1),
        run_terms_(round_up(run_taps_ * depth_, per_word_)),
        panels_(
            problem, {weights.weights, bias_of(problem, weights, kernels().bytes.centre).data(), weights.steps}, 1,
            problem.taps() / run_taps_ * run_terms_, method.arithmetic, workshop,
            [&](int64_t first, int count, int width, float* panel) {
              pack(weights.weights, first, count, width, panel);
            },
            run_terms_) {
    // A block may start anywhere in a row.
    const int64_t most_rows = std::min(problem.output_height(), ceil_div(units_per_block() - 1, output_width_) + 1);
    if (!in_place_) {
      // The last word of a run may reach past the window.
      const int64_t elements = element_count({input_rows({0, most_rows}).size(), row_stride_}) + 3;
      window_floats_ = whole_lines(ceil_div(elements * problem.element_bytes(), 4));
      blank_row_.resize(row_stride_ * problem.element_bytes());
      for (int64_t i = 0; problem.bytes && i < row_stride_; ++i) {
        blank_row_[i] = static_cast<uint8_t>(weights.input_zeros[i % pitch_]);
      }
    }

    if (rounds_window()) {
      for (int64_t i = 0; i < row_stride_; ++i) row_gains_.push_back(panels_.gains()[i % pitch_]);
    }

    const int64_t pixel_step = problem.columns.stride * pitch_;
    const int64_t row_step = problem.rows.stride * row_stride_;
    if (most_rows > 1 && row_step != output_width_ * pixel_step) {
      for (int64_t pixel = 0; pixel < most_rows * output_width_; ++pixel) {
        pixel_starts_.push_back(
            static_cast<int>(pixel / output_width_ * row_step + pixel % output_width_ * pixel_step));
      }
    }
    for (int64_t y = 0; y < problem.rows.size; ++y) {
      for (int64_t x = 0; x < problem.columns.size; x += run_taps_) {
        runs_.push_back(
            static_cast<int>(y * problem.rows.dilation * row_stride_ + x * problem.columns.dilation * pitch_));
      }
    }
  }

  [[nodiscard]] size_t scratch_bytes() const override {
    const int64_t rounded =
        method().rounds() && !rounds_window() ? units_per_block() * (rounded_pitch(depth_, kernels()) + 1) : 0;
    return (window_floats_ + rounded) * sizeof(float);
  }

 private:
  /// In 16 bits, a pointwise layer's pixels each get their own scale. A larger window's pixels have to share one.
  [[nodiscard]] bool rounds_window() const { return method().rounds() && problem().taps() > 1; }
  [[nodiscard]] int64_t pair_floats() const { return 2 * int64_t{kernels().lanes}; }

  [[nodiscard]] int64_t unit_count(int64_t rows) const override { return rows * output_width_; }

  void compute(const Image& image, Range units, int64_t part, float* scratch) const override {
    const Range pixels = units.shifted(image.rows.begin * output_width_);
    const Range rows = input_rows({pixels.begin / output_width_, (pixels.end - 1) / output_width_ + 1});
    const ConvProblem& conv = problem();
    if (!in_place_) copy_window(image.input, rows, reinterpret_cast<uint8_t*>(scratch));
    const void* left = in_place_ ? conv.advanced(image.input, rows.begin * row_stride_) : scratch;

    Product product{.left_pitch = problem().columns.stride * pitch_,
                    .runs = runs_.data(),
                    .run_count = static_cast<int>(runs_.size()),
                    .depth = static_cast<int>(run_terms_ / per_word_),
                    .rows = static_cast<int>(pixels.size()),
                    .output_is_cold = !image.in_cache};
    const int64_t first_column = pixels.begin % output_width_;
    if (pixel_starts_.empty()) {
      left = static_cast<const std::byte*>(left) +
             first_column * product.left_pitch * (rounds_window() ? 2 : conv.element_bytes());
    } else {
      product.row_starts = &pixel_starts_[first_column];
    }
    float window_scale = 0;
    if (rounds_window()) {
      const int64_t pairs = ceil_div(run_terms_, pair_floats()) + (pitch_ % pair_floats() != 0 ? 1 : 0);
      window_scale = kernels().round_window(scratch, rows.size(), row_stride_, row_gains_.data(),
                                            static_cast<int>(pairs * std::ssize(runs_)));
      product.row_scales = &window_scale;
      product.row_scales_pitch = 0;
    } else if (method().rounds()) {
      left = round_input(static_cast<const float*>(left), product, scratch + window_floats_);
    }
    Multiply* const multiply = product_kernel(method().arithmetic, kernels());

    const auto panels = panels_.part(part, method().parts);
    const Ahead next_block = next_input(image, pixels, rows);
    for (int64_t index = 0; index < std::ssize(panels); ++index) {
      const Panels::Panel& panel = panels[index];
      panel.attach(0, product);
      product.left = conv.advanced(left, panel.group * depth_);
      product.bias = panel.bias;
      product.output = image.output.at(pixels.begin, panel.first_filter);
      product.ahead[0] = panels[(index + 1) % panels.size()].ahead(0);
      const Range share = Range{0, next_block.bytes}.piece(index, std::ssize(panels));
      product.ahead[1] = {static_cast<const std::byte*>(next_block.data) + share.begin, share.size()};
      multiply(product);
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
    const int64_t elements = pixels.size() * conv.rows.stride * conv.columns.stride * conv.pitch;
    return {conv.advanced(image.input, start), elements * conv.element_bytes()};
  }

  void copy_window(const void* input, Range rows, uint8_t* window) const {
    const ConvProblem& conv = problem();
    const size_t pixel_bytes = pitch_ * conv.element_bytes();
    const size_t before = conv.columns.pad_before * pixel_bytes;
    const size_t inside = conv.width * pixel_bytes;
    for (int64_t y = rows.begin; y < rows.end; ++y, window += blank_row_.size()) {
      if (y < 0 || y >= conv.height) {
        std::memcpy(window, blank_row_.data(), blank_row_.size());
        continue;
      }
      std::memcpy(window, blank_row_.data(), before);
      const void* const row = conv.advanced(input, y * conv.row_stride);
      if (conv.bytes) {
        copy_bytes({static_cast<const uint8_t*>(row), conv.pitch}, {window + before, pitch_}, conv.width,
                   conv.channels);
      } else {
        kernels().copy_matrix({static_cast<const float*>(row), conv.pitch, conv.channel_stride},
                              {reinterpret_cast<float*>(window + before), pitch_}, conv.width, conv.channels);
      }
      std::memcpy(window + before + inside, blank_row_.data(), blank_row_.size() - before - inside);
    }
  }

  /// Rounds the product's rows to 16 bits, points it at them, and returns their address.
  const float* round_input(const float* rows, Product& product, float* words) const {
    const int64_t pitch = rounded_pitch(depth_, kernels());
    float* const scales = words + product.rows * pitch;
    kernels().round_rows({rows, product.left_pitch, product.row_starts, product.rows, static_cast<int>(depth_),
                          panels_.gains(), words, pitch, scales});
    product.left_pitch = 2 * pitch;
    product.row_starts = nullptr;
    product.row_scales = scales;
    return words;
  }

  /// A panel's rows are [run][tap of the run][channel].
  void pack(const float* weights, int64_t first, int count, int width, float* panel) const {
    const int64_t taps = problem().taps();
    for (int64_t channel = 0; channel < depth_; ++channel) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        float* const row = panel + (tap / run_taps_ * run_terms_ + tap % run_taps_ * depth_ + channel) * width;
        for (int column = 0; column < count; ++column) {
          row[column] = flushed(weights[((first + column) * depth_ + channel) * taps + tap]);
        }
      }
    }
  }

  int64_t depth_;  ///< The channels of a group.
  int64_t output_width_;
  bool in_place_;
  int64_t per_word_;
  // Of what the product reads: the input or the window.
  int64_t pitch_;
  int64_t window_width_;
  int64_t row_stride_;
  int64_t run_taps_;   ///< Taps that adjoin are one run.
  int64_t run_terms_;  ///< Padded to whole words.
  int64_t window_floats_ = 0;
  std::vector<uint8_t> blank_row_;  ///< A row of the window that is all padding.
  std::vector<int> pixel_starts_;   ///< Empty where the pixels are evenly spaced.
  std::vector<float> row_gains_;
  std::vector<int> runs_;
  Panels panels_;
};

}  // namespace

std::unique_ptr<Convolution> make_direct(const ConvProblem& problem, const ConvMethod& method,
                                         const ConvWeights& weights, const Workshop& workshop) {
  return std::make_unique<DirectConvolution>(problem, method, weights, workshop);
}

}  // namespace tercel::cpu
