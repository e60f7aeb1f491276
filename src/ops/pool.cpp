#include "ops/pool.hpp"

#include <cmath>
#include <limits>

#include "ops/binary_math.hpp"
#include "ops/support.hpp"

namespace tercel {
namespace {

/// Calls `visit(output position, input position)` for each tap inside the image, a window's taps in row-major order.
template <typename Visit>
void for_each_tap(const Window& window, const Shape& input, const Shape& output, Visit visit) {
  const auto taps = tap_runs(window, input, output);
  const int64_t in_pixels = AroundAxis(input, 1).inner;
  const int64_t out_pixels = AroundAxis(output, 1).inner;
  for (int64_t plane = 0; plane < input[0] * input[1]; ++plane) {
    for (const std::vector<TapRun>& runs : taps) {
      for (const auto [place, pixel, count] : runs) {
        for (int64_t i = 0; i < count; ++i) {
          visit(plane * out_pixels + place + i, plane * in_pixels + pixel + i * window.back().stride);
        }
      }
    }
  }
}

Shape pooled_shape(const Window& window, const Shape& input) {
  check_window(window, input);
  return slide(window, input, input[1]);
}

}  // namespace

int64_t Pool::counted_taps(size_t axis, int64_t output, int64_t input_size) const {
  const auto [before, after] = counted_padding.empty() ? std::pair<int64_t, int64_t>() : counted_padding[axis];
  int64_t count = 0;
  for (int64_t tap = 0; tap < window[axis].size; ++tap) {
    const int64_t position = window[axis].source(output, tap);
    if (position >= -before && position < input_size + after) ++count;
  }
  return count;
}

std::string_view Pool::name() const { return kind == PoolKind::Max ? "MaxPool" : "AveragePool"; }

std::string Pool::attributes() const {
  std::string text = to_string(window);
  for (const auto& [before, after] : counted_padding) text += fmt::format(" counting {}+{}", before, after);
  return text;
}

Types Pool::infer(const Types& inputs) const {
  require(counted_padding.empty() || counted_padding.size() == window.size(), "the counted padding is malformed");
  return {{only(inputs).type, pooled_shape(window, inputs[0].shape)}};
}

void Pool::evaluate(const Evaluation& evaluation) const {
  const Shape& in = evaluation.inputs[0].shape();
  Tensor& output = evaluation.outputs[0];
  const std::vector<double> input = values_of<double>(evaluation.inputs[0]);
  const BinaryKind join = kind == PoolKind::Max ? BinaryKind::Max : BinaryKind::Add;
  std::vector<double> pooled(output.size(), kind == PoolKind::Max ? -std::numeric_limits<double>::infinity() : 0);
  for_each_tap(window, in, output.shape(),
               [&](int64_t to, int64_t from) { pooled[to] = binary(join, pooled[to], input[from]); });
  if (kind == PoolKind::Average) {
    auto sum = pooled.begin();
    for_each_index(output.shape(), [&](const auto& index) {
      for (size_t axis = 0; axis < window.size(); ++axis) {
        *sum /= static_cast<double>(counted_taps(axis, index[axis + 2], in[axis + 2]));
      }
      ++sum;
    });
  }
  store(output, pooled);
}

std::string MaxPoolIndices::attributes() const { return to_string(window); }

Types MaxPoolIndices::infer(const Types& inputs) const {
  return {{DataType::Int64, pooled_shape(window, only(inputs).shape)}};
}

void MaxPoolIndices::evaluate(const Evaluation& evaluation) const {
  const std::vector<double> input = values_of<double>(evaluation.inputs[0]);
  std::vector<int64_t> best(evaluation.outputs[0].size(), -1);
  for_each_tap(window, evaluation.inputs[0].shape(), evaluation.outputs[0].shape(), [&](int64_t to, int64_t from) {
    if (best[to] < 0 || input[from] > input[best[to]] || std::isnan(input[from])) best[to] = from;
  });
  store(evaluation.outputs[0], best);
}

}  // namespace tercel
