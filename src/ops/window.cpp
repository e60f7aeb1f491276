#include "ops/window.hpp"

#include <algorithm>

#include "base/host_device.hpp"
#include "base/limits.hpp"
#include "ops/support.hpp"

namespace tercel {

void check_window(const Window& window, const Shape& input) {
  if (window.empty() || input.size() != window.size() + 2) {
    fail("a window of {} axes does not fit the input {}", window.size(), to_string(input));
  }
  for (const WindowAxis& axis : window) {
    const auto [least, most] = std::minmax({axis.size, axis.stride, axis.dilation});
    const auto [least_pad, most_pad] = std::minmax({axis.pad_before, axis.pad_after});
    if (least < 1 || std::max(most, most_pad) > limits::kTensorElements || least_pad < -limits::kTensorElements ||
        axis.reach() > limits::kTensorElements) {
      fail("the window is malformed: {}", to_string(window));
    }
  }
}

Shape slide(const Window& window, const Shape& input, int64_t channels) {
  check_window(window, input);
  Shape output{input[0], channels};
  for (const WindowAxis& axis : window) {
    require(axis.pad_before >= 0 && axis.pad_after >= 0, "the padding is negative");
    const int64_t room = input[output.size()] + axis.pad_before + axis.pad_after - axis.reach();
    if (room < 0) fail("the input {} is too small for the window {}", to_string(input), to_string(window));
    output.push_back(room / axis.stride + 1);
  }
  return output;
}

Shape sizes_of(const Window& window) {
  Shape sizes;
  for (const WindowAxis& axis : window) sizes.push_back(axis.size);
  return sizes;
}

std::string to_string(const Window& window) {
  std::string text;
  const auto add = [&](std::string_view label, int64_t WindowAxis::* field, int64_t usual) {
    Shape values;
    for (const WindowAxis& axis : window) values.push_back(axis.*field);
    if (values != Shape(window.size(), usual)) text += fmt::format(" {} {}", label, list(values));
  };
  add("stride", &WindowAxis::stride, 1);
  add("dilation", &WindowAxis::dilation, 1);
  add("pad", &WindowAxis::pad_before, 0);
  add("and", &WindowAxis::pad_after, 0);
  return to_string(sizes_of(window)) + text;
}

std::vector<std::vector<TapRun>> tap_runs(const Window& window, const Shape& image, const Shape& places) {
  const WindowAxis& last = window.back();
  std::vector<std::vector<TapRun>> runs;
  for_each_index(sizes_of(window), [&](const auto& tap) {
    runs.emplace_back();
    const int64_t origin = last.source(0, tap.back());
    const int64_t first = ceil_div(std::max<int64_t>(-origin, 0), last.stride);
    const int64_t end = std::min(places.back(), ceil_div(std::max<int64_t>(image.back() - origin, 0), last.stride));
    int64_t row = 0;
    for_each_index(Shape(places.begin() + 2, places.end() - 1), [&](const auto& place) {
      bool inside = first < end;
      int64_t image_row = 0;
      for (size_t axis = 0; axis < place.size() && inside; ++axis) {
        const int64_t position = window[axis].source(place[axis], tap[axis]);
        inside = position >= 0 && position < image[axis + 2];
        image_row = image_row * image[axis + 2] + position;
      }
      if (inside) {
        runs.back().push_back(
            {row * places.back() + first, image_row * image.back() + last.source(first, tap.back()), end - first});
      }
      ++row;
    });
  });
  return runs;
}

}  // namespace tercel
