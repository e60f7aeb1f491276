// A convolution in which each channel has one filter of its own.

#include <numeric>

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
    const auto pack = [&]<typename Weight>(Weight) {
      const std::span packed = workshop.weights.zeros<Weight>(round_up(problem.channels, lanes) * taps);
      for (int64_t channel = 0; channel < problem.channels; ++channel) {
        for (int64_t tap = 0; tap < taps; ++tap) {
          packed[(channel / lanes * taps + tap) * lanes + channel % lanes] =
              static_cast<Weight>(flushed(weights.weights[channel * taps + tap]));
        }
      }
      weights_ = reinterpret_cast<const std::byte*>(packed.data());
    };
    problem.bytes ? pack(int32_t{}) : pack(float{});
    const auto per_channel = [&](const float* values) { return std::span(values, problem.channels); };
    if (problem.bytes) {
      scales_ = workshop.padded(per_channel(weights.steps)).data();
      zeros_ = workshop.padded<int>(per_channel(weights.input_zeros)).data();
    }

    // The kernel skips rows of padding, so a sum of bytes has its zero point in only the others.
    for (int64_t y = 0; y < problem.output_height(); ++y) {
      const Range rows = rows_inside(y);
      if (y > 0 && (!problem.bytes || rows == rows_inside(y - 1))) {
        biases_.push_back(biases_.back());
        continue;
      }
      const std::span<float> bias = workshop.padded(per_channel(weights.bias));
      for (int64_t channel = 0; problem.bytes && channel < problem.channels; ++channel) {
        const float* first = weights.weights + channel * taps + rows.begin * problem.columns.size;
        bias[channel] -= scales_[channel] * weights.input_zeros[channel] *
                         std::accumulate(first, first + rows.size() * problem.columns.size, 0.0F);
      }
      biases_.push_back(bias.data());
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
                     .scales = scales_,
                     .zeros = zeros_,
                     .taps = static_cast<int>(conv.columns.size),
                     .stride = static_cast<int>(conv.columns.stride),
                     .dilation = static_cast<int>(conv.columns.dilation),
                     .padding = static_cast<int>(conv.columns.pad_before),
                     .output_width = static_cast<int>(conv.output_width())};
    for (int64_t y = rows.begin; y < rows.end; ++y) {
      const Range taps = rows_inside(y);
      row.tap_rows = static_cast<int>(taps.size());
      row.input = conv.advanced(image.input, taps.size() > 0 ? conv.rows.source(y, taps.begin) * conv.row_stride : 0);
      row.weights = weights_ + taps.begin * row.taps * kernels().lanes * sizeof(float);
      row.bias = biases_[y];
      row.output = image.output.at(y * row.output_width, 0);
      (conv.bytes ? kernels().depthwise_bytes : kernels().depthwise)(row);
    }
  }

  /// The filter's rows that do not lie in the padding, for a row of the output.
  [[nodiscard]] Range rows_inside(int64_t y) const {
    const ConvProblem& conv = problem();
    Range taps{0, conv.rows.size};
    while (taps.size() > 0 && conv.rows.source(y, taps.begin) < 0) ++taps.begin;
    while (taps.size() > 0 && conv.rows.source(y, taps.end - 1) >= conv.height) --taps.end;
    return taps;
  }

  const std::byte* weights_ = nullptr;
  const float* scales_ = nullptr;
  const int* zeros_ = nullptr;
  std::vector<const float*> biases_;  ///< For each row of the output.
};

}  // namespace

std::unique_ptr<Convolution> make_depthwise(const ConvProblem& problem, const ConvMethod& method,
                                            const ConvWeights& weights, const Workshop& workshop) {
  return std::make_unique<DepthwiseConvolution>(problem, method, weights, workshop);
}

}  // namespace tercel::cpu
