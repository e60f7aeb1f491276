// A convolution in which each channel has one filter of its own.

#include "backends/cpu/conv/algorithms.hpp"
#include "backends/cpu/conv/panels.hpp"

namespace tercel::cpu {
namespace {

class DepthwiseConvolution final : public Convolution {
 public:
  DepthwiseConvolution(const ConvProblem& problem, const ConvMethod& method, const ConvWeights& weights,
                       const Workshop& workshop)
      : Convolution(problem, method, workshop.machine) {
    const int64_t lanes = kernels().lanes;
    const int64_t taps = problem.taps();
    bias_ = workshop.weights.zeros<float>(round_up(problem.channels, lanes));
    weights_ = workshop.weights.zeros<float>(bias_.size() * taps);
    std::copy_n(weights.bias, problem.channels, bias_.begin());
    for (int64_t channel = 0; channel < problem.channels; ++channel) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        weights_[(channel / lanes * taps + tap) * lanes + channel % lanes] =
            flushed(weights.weights[channel * taps + tap]);
      }
    }
  }

  [[nodiscard]] size_t scratch_bytes() const override { return 0; }

 private:
  [[nodiscard]] int64_t unit_count(int64_t rows) const override { return rows; }

  void compute(const Image& image, Range units, int64_t /*part*/, float* /*scratch*/) const override {
    const Range rows = units.shifted(image.rows.begin);
    const ConvProblem& conv = problem();
    DepthwiseRow row{.row_step = conv.rows.dilation * conv.row_stride,
                     .pitch = conv.pitch,
                     .input_width = static_cast<int>(conv.width),
                     .channels = static_cast<int>(conv.channels),
                     .weights_step = conv.taps() * kernels().lanes,
                     .bias = bias_.data(),
                     .taps = static_cast<int>(conv.columns.size),
                     .stride = static_cast<int>(conv.columns.stride),
                     .dilation = static_cast<int>(conv.columns.dilation),
                     .padding = static_cast<int>(conv.columns.pad_before),
                     .output_width = static_cast<int>(conv.output_width())};
    for (int64_t y = rows.begin; y < rows.end; ++y) {
      Range taps{0, conv.rows.size};
      while (taps.size() > 0 && conv.rows.source(y, taps.begin) < 0) ++taps.begin;
      while (taps.size() > 0 && conv.rows.source(y, taps.end - 1) >= conv.height) --taps.end;
      row.tap_rows = static_cast<int>(taps.size());
      row.input = image.input + (taps.size() > 0 ? conv.rows.source(y, taps.begin) * conv.row_stride : 0);
      row.weights = weights_.data() + taps.begin * row.taps * kernels().lanes;
      row.output = image.output.at(y * row.output_width, 0);
      kernels().depthwise(row);
    }
  }

  std::span<float> weights_;
  std::span<float> bias_;
};

}  // namespace

std::unique_ptr<Convolution> make_depthwise(const ConvProblem& problem, const ConvMethod& method,
                                            const ConvWeights& weights, const Workshop& workshop) {
  return std::make_unique<DepthwiseConvolution>(problem, method, weights, workshop);
}

}  // namespace tercel::cpu
