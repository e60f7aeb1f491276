#include <array>

#include "backends/cuda/bindings.hpp"
#include "backends/cuda/training/flow.hpp"
#include "ops/flow_gradients.hpp"
#include "ops/render_pair.hpp"

namespace tercel::cuda {
namespace {

Recipe bind_cost_volume_gradient(Step& step, const Binder& /*binder*/) {
  step.kernel = "gather costs";
  return [&op = *step.as<CostVolumeGradient>()](const Operands& operands) {
    return std::vector{cost_volume_gradient(
        {operands.input(0), operands.input(1), operands.output(), static_cast<int>(op.radius), op.by_second})};
  };
}

Recipe bind_warp_gradient(Step& step, const Binder& /*binder*/) {
  step.kernel = "unwarp";
  return [&op = *step.as<WarpGradient>()](const Operands& operands) {
    const WarpRouting work{operands.input(0),
                           operands.input(1),
                           operands.input(2),
                           operands.output(),
                           {op.warp.scale_x, op.warp.scale_y},
                           op.warp.outside == Outside::Border,
                           reinterpret_cast<int64_t*>(operands.workspace.scratch(operands.step))};
    return op.by_flow ? std::vector{warp_gradient_by_flow(work)} : warp_gradient_by_features(work);
  };
}

size_t scratch_for_warp_gradient(const Step& step) {
  return step.as<WarpGradient>()->by_flow ? 0 : element_count(step.reads[0].shape) * sizeof(int64_t);
}

Recipe bind_render(Step& step, const Binder& /*binder*/) {
  step.kernel = "render";
  return [](const Operands& operands) {
    const Step& own = operands.step;
    return std::vector{render_pairs({operands.workspace.address(own.reads[0]),
                                     reinterpret_cast<const uint32_t*>(operands.workspace.address(own.reads[1])),
                                     {operands.image(own.writes[0]), operands.image(own.writes[1])},
                                     operands.image(own.writes[2])})};
  };
}

}  // namespace

std::span<const Binding> flow_training_bindings() {
  static const std::array bindings{
      Binding{is<CostVolumeGradient>, bind_cost_volume_gradient},
      Binding{.matches = is<WarpGradient>, .bind = bind_warp_gradient, .scratch_bytes = scratch_for_warp_gradient},
      Binding{.matches = is<RenderPair>,
              .bind = bind_render,
              .layouts = [](const Node&,
                            const Target&) { return OperandLayouts{{Layout::RowMajor}, Layout::ChannelsLast}; }},
  };
  return bindings;
}

}  // namespace tercel::cuda
