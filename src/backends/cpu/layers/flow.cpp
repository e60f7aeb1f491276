// The layers of optical flow: bilinear sampling at computed positions, and the cost volume.

#include <cmath>

#include "backends/cpu/layers/layer.hpp"
#include "ops/cost_volume.hpp"
#include "ops/sample.hpp"

namespace tercel::cpu {
namespace {

/// Warp and GridSample. Along each axis, position = field * scale + offset + step * (the output's own position).
class SampleLayer final : public Layer {
 public:
  static bool takes(const Warp& /*op*/, const Types& inputs) { return inputs[1].type == DataType::Float32; }
  static bool takes(const GridSample& op, const Types& inputs) {
    return inputs[0].rank() == 4 && inputs[0].size() > 0 && inputs[1].type == DataType::Float32 &&
           op.interpolation == Interpolation::Linear && op.outside != Outside::Reflection;
  }
  static OperandLayouts layouts(const Node& /*node*/) {
    return {{Layout::ChannelsLast, Layout::Any}, Layout::ChannelsLast};
  }

  SampleLayer(const Warp& op, const Site& site) : SampleLayer(site, op.outside, {0, 2, 3, 1}) {
    x_ = {op.scale_x, 0, 1};
    y_ = {op.scale_y, 0, 1};
  }
  SampleLayer(const GridSample& op, const Site& site) : SampleLayer(site, op.outside, {0, 1, 2, 3}) {
    const auto axis = [&](double size) { return Mapping{(op.align_corners ? size - 1 : size) / 2, (size - 1) / 2, 0}; };
    x_ = axis(static_cast<double>(image_.shape[3]));
    y_ = axis(static_cast<double>(image_.shape[2]));
  }

  void run(const Call& call) const override {
    const int64_t height = output_.shape[2];
    const int64_t width = output_.shape[3];
    const float* const images = call.at(Place(image_));
    float* const output = call.at(Place(output_));
    call.workers.share(output_.shape[0] * height, 4 * width * image_.shape[1], [&](Range rows, float* /*scratch*/) {
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        const float* field = call.at(field_) + row / height * field_strides_[0] + row % height * field_strides_[1];
        for (int64_t x = 0; x < width; ++x, field += field_strides_[2]) {
          sample(images + row / height * image_.strides[0],
                 taps(y_(field[field_strides_[3]], row % height), image_.shape[2]),
                 taps(x_(field[0], x), image_.shape[3]), output + (row * width + x) * output_.pitch());
        }
      }
    });
  }

 private:
  struct Mapping {
    double scale = 1;
    double offset = 0;
    double step = 0;
    double operator()(float field, int64_t own) const {
      return field * scale + offset + step * static_cast<double>(own);
    }
  };
  struct Pair {
    int64_t first;
    float weight;  ///< Of the position after `first`.
  };

  /// `field_axes` are the field's batch, row, column and component.
  SampleLayer(const Site& site, Outside outside, const Axes& field_axes)
      : kernels_(site.kernels()),
        image_(site.step.reads[0]),
        output_(site.step.writes[0]),
        field_(site.step.reads[1]),
        border_(outside == Outside::Border) {
    site.step.kernel = "bilinear";
    for (const size_t axis : field_axes) field_strides_.push_back(site.step.reads[1].strides[axis]);
  }

  [[nodiscard]] Pair taps(double position, int64_t size) const {
    if (std::isnan(position)) return {0, NAN};
    const double margin = border_ ? 0 : 2;
    position = std::clamp(position, -margin, static_cast<double>(size - 1) + margin);
    const int64_t first = static_cast<int64_t>(position + 2) - 2;
    return {first, static_cast<float>(position - static_cast<double>(first))};
  }

  void sample(const float* image, Pair rows, Pair columns, float* to) const {
    const float* pixels[4];
    float weights[4];
    for (int corner = 0; corner < 4; ++corner) {
      const int64_t y = rows.first + corner / 2;
      const int64_t x = columns.first + corner % 2;
      const bool inside = y >= 0 && y < image_.shape[2] && x >= 0 && x < image_.shape[3];
      pixels[corner] = inside ? image + y * image_.strides[2] + x * image_.pitch() : nullptr;
      weights[corner] =
          (corner / 2 == 1 ? rows.weight : 1 - rows.weight) * (corner % 2 == 1 ? columns.weight : 1 - columns.weight);
    }
    kernels_.blend_pixels(pixels, weights, static_cast<int>(image_.shape[1]), to);
  }

  const Kernels& kernels_;
  View image_;
  View output_;
  Place field_;
  std::vector<int64_t> field_strides_;
  bool border_;
  Mapping x_;
  Mapping y_;
};

class CostVolumeLayer final : public Layer {
 public:
  static bool takes(const CostVolume& /*op*/, const Types& inputs) { return inputs[0].size() > 0; }
  static OperandLayouts layouts(const Node& node) { return all_channels_last(node); }

  CostVolumeLayer(const CostVolume& op, const Site& site)
      : kernels_(site.kernels()),
        first_(site.step.reads[0]),
        second_(site.step.reads[1]),
        output_(site.step.writes[0]),
        radius_(op.radius),
        shifts_(static_cast<int>(output_.shape[1])),
        activation_(function_of(op.activation)) {
    site.step.kernel = "correlation";
  }

  [[nodiscard]] size_t scratch_bytes() const override { return whole_lines(shifts_) * sizeof(int); }

  void run(const Call& call) const override {
    call.workers.share(first_.shape[0] * first_.shape[2], first_.shape[3] * first_.shape[1] * shifts_,
                       [&](Range rows, float* scratch) {
                         for (int64_t row = rows.begin; row < rows.end; ++row)
                           compute_row(call, row, reinterpret_cast<int*>(scratch));
                       });
  }

 private:
  void compute_row(const Call& call, int64_t row, int* offsets) const {
    const int64_t width = first_.shape[3];
    const int64_t y = row % first_.shape[2];
    const float* const first = call.at(Place(first_)) + row * first_.strides[2];
    const float* const second = call.at(Place(second_)) + (row - y) * second_.strides[2];
    float* const costs = call.at(Place(output_)) + row * output_.strides[2];
    const Output output{.data = costs, .pitch = output_.pitch(), .epilogue = {.first = activation_}};
    for (int64_t x = 0, listed = 0; x < width; ++x) {
      // Away from the sides, each pixel's neighbours are the last one's, moved along.
      if (x <= radius_ || x >= width - radius_) list_neighbours(y, listed = x, offsets);
      kernels_.correlate(first + x * first_.pitch(), second + (x - listed) * second_.pitch(), offsets, shifts_,
                         static_cast<int>(first_.shape[1]), costs + x * output.pitch);
    }
    kernels_.finish(costs, output.pitch, static_cast<int>(width), shifts_, output, 0, 0);
  }

  void list_neighbours(int64_t row, int64_t column, int* offsets) const {
    std::fill(offsets + shifts_, offsets + whole_lines(shifts_), -1);
    for (int64_t y = row - radius_; y <= row + radius_; ++y) {
      for (int64_t x = column - radius_; x <= column + radius_; ++x) {
        const bool inside = y >= 0 && y < second_.shape[2] && x >= 0 && x < second_.shape[3];
        *offsets++ = inside ? static_cast<int>(y * second_.strides[2] + x * second_.pitch()) : -1;
      }
    }
  }

  const Kernels& kernels_;
  View first_;
  View second_;
  View output_;
  int64_t radius_;
  int shifts_;
  Function activation_;
};

}  // namespace

const LayerKind kWarpLayer = layer_kind<Warp, SampleLayer>();
const LayerKind kGridSampleLayer = layer_kind<GridSample, SampleLayer>();
const LayerKind kCostVolumeLayer = layer_kind<CostVolume, CostVolumeLayer>();

}  // namespace tercel::cpu
