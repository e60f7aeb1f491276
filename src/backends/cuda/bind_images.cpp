// Pooling, resizing, sampling, the cost volume, and the two ends of a detector.

#include <algorithm>
#include <array>

#include "backends/cuda/bindings.hpp"
#include "backends/cuda/kernels/detection.hpp"
#include "backends/cuda/kernels/images.hpp"
#include "ops/cost_volume.hpp"
#include "ops/detect_boxes.hpp"
#include "ops/image_to_tensor.hpp"
#include "ops/pool.hpp"
#include "ops/resize.hpp"
#include "ops/sample.hpp"

namespace tercel::cuda {
namespace {

/// A view [N,H,W,C] as an image.
Image interleaved_image(const Operands& operands, size_t index) {
  return operands.image(transposed(operands.step.reads[index], {0, 3, 1, 2}));
}

Recipe bind_pool(Step& step, const Binder& binder) {
  const Pool& op = *step.as<Pool>();
  const auto counted_taps = [&](size_t axis) -> const int* {
    if (op.kind == PoolKind::Max) return nullptr;
    std::vector<int> taps(step.writes[0].shape[2 + axis]);
    for (size_t i = 0; i < taps.size(); ++i) taps[i] = op.counted_taps(axis, i, step.reads[0].shape[2 + axis]);
    return binder.upload(taps);
  };
  step.kernel = "pool";
  return [&op, rows = counted_taps(0), columns = counted_taps(1)](const Operands& operands) {
    return std::vector{
        pool({operands.input(), operands.output(), slide_of(op.window[0]), slide_of(op.window[1]), rows, columns})};
  };
}

Recipe bind_resize(Step& step, const Binder& binder) {
  const auto upload = [&](const Taps& taps) {
    return AxisTaps{static_cast<int>(taps.count), binder.upload(taps.sources), binder.upload(taps.weights)};
  };
  step.kernel = "resample";
  return
      [rows = upload(step.as<Resize>()->rows), columns = upload(step.as<Resize>()->columns)](const Operands& operands) {
        return std::vector{resample({operands.input(), operands.output(), rows, columns})};
      };
}

Recipe bind_conversion(Step& step, const Binder& binder) {
  const auto* quantise = step.as<Quantise>();
  const Affine function =
      quantise != nullptr ? to_levels(quantise->grid, binder) : to_reals(step.as<Dequantise>()->grid, binder);
  step.kernel = "convert";
  return [function](const Operands& operands) {
    return std::vector{convert({operands.input(), operands.output(), function})};
  };
}

/// A picture's few channels stay in planes for the stem kernel.
OperandLayouts conversion_layouts(const Node& node, const Target& target) {
  return {.outputs = target.half() && node.output()->shape[1] <= 4 ? Layout::RowMajor : Layout::ChannelsLast};
}

bool accepts_grid_sample(const Node& node) {
  const GridSample& op = *node.as<GridSample>();
  return node.output()->rank() == 4 && op.interpolation != Interpolation::Cubic && op.outside != Outside::Reflection;
}

Recipe bind_grid_sample(Step& step, const Binder& /*binder*/) {
  step.kernel = "sample";
  return [&op = *step.as<GridSample>()](const Operands& operands) {
    // -1 and 1 are the centres of the outer pixels, or else their outer edges.
    const Image input = operands.input();
    const float inset = op.align_corners ? 1 : 0;
    return std::vector{sample({.input = input,
                               .points = interleaved_image(operands, 1),
                               .output = operands.output(),
                               .scale = {(input.width - inset) / 2, (input.height - inset) / 2},
                               .shift = {(input.width - 1.0F) / 2, (input.height - 1.0F) / 2},
                               .nearest = op.interpolation == Interpolation::Nearest,
                               .border = op.outside == Outside::Border})};
  };
}

Recipe bind_warp(Step& step, const Binder& /*binder*/) {
  step.kernel = "sample";
  return [&op = *step.as<Warp>()](const Operands& operands) {
    return std::vector{sample({.input = operands.input(0),
                               .points = operands.input(1),
                               .output = operands.output(),
                               .scale = {op.scale_x, op.scale_y},
                               .relative = true,
                               .border = op.outside == Outside::Border})};
  };
}

Recipe bind_cost_volume(Step& step, const Binder& binder) {
  step.kernel = "correlate";
  return [&op = *step.as<CostVolume>(), &device = binder.target.device.capabilities](const Operands& operands) {
    return std::vector{correlate({operands.input(0), operands.input(1), operands.output(), static_cast<int>(op.radius),
                                  fast_activation(op.activation).value()},
                                 device)};
  };
}

OperandLayouts channels_last(const Node& /*node*/, const Target& /*target*/) {
  return {{Layout::ChannelsLast}, Layout::ChannelsLast};
}

Recipe bind_image_to_tensor(Step& step, const Binder& /*binder*/) {
  step.kernel = "convert frame";
  return [&op = *step.as<ImageToTensor>()](const Operands& operands) {
    return std::vector{convert_frame(op.conversion, operands.workspace.frame(), operands.output())};
  };
}

/// Planes have no padding, and suit the stem kernel.
OperandLayouts frame_layouts(const Node& /*node*/, const Target& target) {
  return {.outputs = target.half() ? Layout::RowMajor : Layout::ChannelsLast};
}

int64_t boxes_of(const Shape& head) { return head[0] * head[1] * head[2]; }

int most_classes(const DetectBoxes& op) { return std::ranges::max(op.heads, {}, &HeadCoding::classes).classes; }

bool accepts_boxes(const Node& node) {
  int64_t boxes = 0;
  for (const Value* head : node.inputs) boxes += boxes_of(head->shape);
  return node.inputs.size() <= kMaxHeads && boxes * most_classes(*node.as<DetectBoxes>()) <= INT32_MAX;
}

size_t scratch_for_boxes(const Step& step) {
  int64_t boxes = 0;
  for (const View& head : step.reads) boxes += boxes_of(head.shape);
  return box_scratch_bytes(boxes, most_classes(*step.as<DetectBoxes>()));
}

Recipe bind_boxes(Step& step, const Binder& /*binder*/) {
  step.kernel = "find boxes";
  return [&op = *step.as<DetectBoxes>()](const Operands& operands) {
    const Workspace& workspace = operands.workspace;
    BoxSearch search{.classes = most_classes(op),
                     .selection = op.selection,
                     .frame = workspace.frame(),
                     .scratch = workspace.scratch(operands.step),
                     .boxes = reinterpret_cast<FoundBox*>(workspace.address(operands.step.writes[0])),
                     .count = reinterpret_cast<int32_t*>(workspace.address(operands.step.writes[1]))};
    for (int first_box = 0; search.head_count < std::ssize(op.heads); ++search.head_count) {
      const int head = search.head_count;
      search.heads[head] = {op.heads[head], interleaved_image(operands, head), first_box};
      first_box += boxes_of(operands.step.reads[head].shape);
    }
    return find_boxes(search);
  };
}

}  // namespace

std::span<const Binding> image_bindings() {
  static const std::array bindings{
      Binding{is<Pool>, bind_pool, [](const Node& node) { return is_slidable(node.as<Pool>()->window); }},
      Binding{is<Resize>, bind_resize},
      Binding{.matches = is<Quantise>, .bind = bind_conversion, .layouts = conversion_layouts},
      Binding{.matches = is<Dequantise>, .bind = bind_conversion, .layouts = conversion_layouts},
      Binding{is<GridSample>, bind_grid_sample, accepts_grid_sample},
      Binding{is<Warp>, bind_warp},
      Binding{.matches = is<CostVolume>, .bind = bind_cost_volume, .layouts = channels_last},
      Binding{.matches = is<ImageToTensor>, .bind = bind_image_to_tensor, .layouts = frame_layouts},
      Binding{is<DetectBoxes>, bind_boxes, accepts_boxes, row_major_outputs, scratch_for_boxes},
  };
  return bindings;
}

}  // namespace tercel::cuda
