#include "backends/cpu/training/patches.hpp"

namespace tercel::cpu {

Patches::Patches(const Window& window, int64_t groups, const View& image, const Shape& places)
    : depth(image.shape[1] / groups), run_taps(window[1].dilation * image.pitch() == depth ? window[1].size : 1) {
  const auto offset = [&](int64_t y, int64_t x) { return static_cast<int>(y * image.strides[2] + x * image.pitch()); };
  for_each_index({places[0], places[2], places[3]}, [&](const auto& at) {
    starts.push_back(at[0] * image.strides[0] + offset(at[1] * window[0].stride, at[2] * window[1].stride));
  });
  for_each_index({window[0].size, window[1].size / run_taps}, [&](const auto& tap) {
    runs.push_back(offset(tap[0] * window[0].dilation, tap[1] * window[1].dilation));
  });
}

Ahead Patches::ahead(const float* image, Range places) const {
  if (places.end > std::ssize(starts)) return {};
  const int first = starts[places.begin];
  return {image + first + runs.back(), (starts[places.end - 1] - first) * ptrdiff_t{sizeof(float)}};
}

}  // namespace tercel::cpu
