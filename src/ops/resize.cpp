#include "ops/resize.hpp"

#include <algorithm>
#include <cmath>

#include "ops/support.hpp"

namespace tercel {
namespace {

/// Resamples one axis of `values`, and updates `shape`.
std::vector<double> resample(const std::vector<double>& values, Shape& shape, size_t axis, const Taps& taps) {
  const AroundAxis from(shape, axis);
  shape[axis] = taps.output_size();
  const AroundAxis to(shape, axis);
  std::vector<double> results(element_count(shape));
  for (int64_t line = 0; line < from.lines(); ++line) {
    for (int64_t tap = 0; tap < std::ssize(taps.sources); ++tap) {
      results[to.at(line, tap / taps.count)] += taps.weights[tap] * values[from.at(line, taps.sources[tap])];
    }
  }
  return results;
}

}  // namespace

Taps Taps::repeating(int64_t size, int64_t factor) {
  Taps taps{1, std::vector<int32_t>(size * factor), std::vector<float>(size * factor, 1)};
  for (int64_t i = 0; i < size * factor; ++i) taps.sources[i] = static_cast<int32_t>(i / factor);
  return taps;
}

int64_t Taps::repeats(int64_t size) const {
  const int64_t factor = size > 0 ? output_size() / size : 0;
  return *this == repeating(size, factor) ? factor : 0;
}

double cubic_weight(double distance, double a) {
  const double d = std::abs(distance);
  if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

std::string Resize::attributes() const {
  const auto describe = [](const Taps& taps) {
    return fmt::format("{} by {} taps #{:x}", taps.output_size(), taps.count,
                       fingerprint(taps.sources) * 3 + fingerprint(taps.weights));
  };
  return fmt::format("rows {}, columns {}", describe(rows), describe(columns));
}

bool Resize::picks_pixels() const {
  const auto picks = [](const Taps& taps) {
    return taps.count == 1 && std::ranges::all_of(taps.weights, [](float weight) { return weight == 1; });
  };
  return picks(rows) && picks(columns);
}

Types Resize::infer(const Types& inputs) const {
  const auto& [type, shape] = only(inputs);
  if (type != DataType::UInt8 || !picks_pixels()) expect_float(inputs[0]);
  expect_rank(inputs[0], 4);
  const auto output_size = [](const Taps& taps, int64_t size) {
    require(taps.count > 0 && taps.sources.size() == taps.weights.size() && taps.sources.size() % taps.count == 0 &&
                std::ranges::all_of(taps.sources, [&](int32_t source) { return source >= 0 && source < size; }),
            "the taps do not fit an axis of {} elements", size);
    return taps.output_size();
  };
  return {{type, {shape[0], shape[1], output_size(rows, shape[2]), output_size(columns, shape[3])}}};
}

void Resize::evaluate(const Evaluation& evaluation) const {
  Shape shape = evaluation.inputs[0].shape();
  const std::vector<double> tall = resample(values_of<double>(evaluation.inputs[0]), shape, 2, rows);
  store(evaluation.outputs[0], resample(tall, shape, 3, columns));
}

}  // namespace tercel
