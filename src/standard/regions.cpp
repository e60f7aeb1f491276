// Pooling over regions of interest. The number of regions is rarely static, and the number of samples depends on each
// region's size, so these are computed on the host.

#include <algorithm>
#include <cmath>

#include "base/numbers.hpp"
#include "standard/registry.hpp"

namespace tercel::standard {
namespace {

/// For each bin along one axis, the pixels that it reads, with their weights.
using Bins = std::vector<std::vector<std::pair<int64_t, float>>>;

struct Region {
  int64_t image = 0;
  Bins rows;
  Bins columns;
};

/// Each bin is the sum, or the largest, of weight(row) * weight(column) * pixel. A bin that reads nothing is 0.
Results pool_regions(const Call& call, const Shape& bins, bool largest,
                     const std::function<Region(int64_t)>& region_at) {
  const Expr x = call[0];
  require(x.rank() == 4 && bins.size() == 2, "regions are pooled from images, into rows and columns");
  const Tensor images = convert(call.value(0), DataType::Float32);
  Tensor pooled(DataType::Float32, {call[1].dim(0), x.dim(1), bins[0], bins[1]});
  auto* to = pooled.data<float>();
  for (int64_t r = 0; r < call[1].dim(0); ++r) {
    const Region region = region_at(r);
    require(region.image >= 0 && region.image < x.dim(0), "region {} names the image {} of {}", r, region.image,
            x.dim(0));
    for (int64_t channel = 0; channel < x.dim(1); ++channel) {
      const int64_t width = x.shape()[3];
      const float* plane = images.data<float>() + (region.image * x.shape()[1] + channel) * x.shape()[2] * width;
      for (const auto& rows : region.rows) {
        for (const auto& columns : region.columns) {
          float result = largest && !rows.empty() && !columns.empty() ? -HUGE_VALF : 0;
          for (const auto& [row, row_weight] : rows) {
            for (const auto& [column, column_weight] : columns) {
              const float term = row_weight * column_weight * plane[row * width + column];
              result = largest ? std::max(result, term) : result + term;
            }
          }
          *to++ = result;
        }
      }
    }
  }
  return call.constant(pooled).cast(x.type());
}

/// The regions' numbers, `columns` for each.
std::vector<float> regions_of(const Call& call, int64_t columns) {
  require(call[1].rank() == 2 && call[1].dim(1) == columns, "expected {} numbers for each region", columns);
  std::vector<float> numbers = values_of<float>(call.value(1));
  require(std::ranges::all_of(numbers, [](float number) { return std::abs(number) < 1e7F; }),
          "a region is not finite, or is huge");
  return numbers;
}

Results roi_align(const Call& call) {
  const std::vector<float> boxes = regions_of(call, 4);
  const Integers images = call.integers_in(2);
  require(images.size() * 4 == boxes.size(), "expected an image's index for each region");
  const Shape bins{call.integer("output_height", 1), call.integer("output_width", 1)};
  const bool largest = call.choice("mode", {"avg", "max"}) == "max";
  const bool centred = call.opset() >= 16 && call.choice("coordinate_transformation_mode",
                                                         {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const float scale = call.real("spatial_scale", 1);
  const int64_t ratio = call.integer("sampling_ratio", 0);

  const auto sample_axis = [&](float from, float to, size_t axis) {
    const auto last = static_cast<float>(call[0].shape()[axis + 2] - 1);
    const float start = from * scale - (centred ? 0.5F : 0);
    const float step = std::max(to * scale - from * scale, centred ? 0.0F : 1.0F) / static_cast<float>(bins[axis]);
    const float samples = ratio > 0 ? static_cast<float>(ratio) : std::ceil(step);
    require(samples < 1e5F && last >= 0, "cannot take {} samples in a bin", samples);
    const float share = largest ? 1 : 1 / samples;
    Bins taps(bins[axis]);
    for (size_t bin = 0; bin < taps.size(); ++bin) {
      for (int i = 0; i < static_cast<int>(samples); ++i) {
        const float at = start + step * (static_cast<float>(bin) + (static_cast<float>(i) + 0.5F) / samples);
        const float weight = at >= -1 && at <= last + 1 ? share : 0;
        const float inside = std::fmin(std::fmax(at, 0), last);
        const float below = std::floor(inside);
        taps[bin].emplace_back(static_cast<int64_t>(below), weight * (1 - (inside - below)));
        taps[bin].emplace_back(static_cast<int64_t>(std::min(below + 1, last)), weight * (inside - below));
      }
    }
    return taps;
  };
  return pool_regions(call, bins, largest, [&](int64_t r) {
    const float* box = &boxes[r * 4];
    return Region{images[r], sample_axis(box[1], box[3], 0), sample_axis(box[0], box[2], 1)};
  });
}

Results max_roi_pool(const Call& call) {
  const std::vector<float> boxes = regions_of(call, 5);
  const auto& bins = call.get<Integers>("pooled_shape");
  const float scale = call.real("spatial_scale", 1);
  const auto cover_axis = [&](float from, float to, size_t axis) {
    const float start = std::round(from * scale);
    const float step = std::max(std::round(to * scale) - start + 1, 1.0F) / static_cast<float>(bins[axis]);
    const auto pixel = [&](float at) {
      return static_cast<int64_t>(std::fmin(std::fmax(start + at, 0), static_cast<float>(call[0].shape()[axis + 2])));
    };
    Bins taps(bins[axis]);
    for (size_t bin = 0; bin < taps.size(); ++bin) {
      const int64_t end = pixel(std::ceil(static_cast<float>(bin + 1) * step));
      for (int64_t i = pixel(std::floor(static_cast<float>(bin) * step)); i < end; ++i) taps[bin].emplace_back(i, 1);
    }
    return taps;
  };
  return pool_regions(call, bins, true, [&](int64_t r) {
    const float* box = &boxes[r * 5];
    return Region{static_cast<int64_t>(box[0]), cover_axis(box[2], box[4], 0), cover_axis(box[1], box[3], 1)};
  });
}

}  // namespace

void define_regions(Registry& registry) {
  registry["RoiAlign"] = {roi_align, true};
  registry["MaxRoiPool"] = {max_roi_pool, true};
}

}  // namespace tercel::standard
