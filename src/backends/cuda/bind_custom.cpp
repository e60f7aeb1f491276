#include <array>

#include "backends/cuda/bindings.hpp"
#include "ops/custom.hpp"

namespace tercel::cuda {
namespace {

std::vector<Tensor> device_tensors(const std::vector<View>& views, const Workspace& workspace) {
  std::vector<Tensor> tensors;
  tensors.reserve(views.size());
  for (const View& view : views) tensors.emplace_back(view.type, view.shape, workspace.address(view));
  return tensors;
}

Recipe bind_custom(Step& step, const Binder& /*binder*/) {
  step.kernel = "custom";
  return [&op = *step.as<Custom>()](const Operands& operands) {
    const auto enqueue = [&op, operands](void* stream) {
      std::vector<Tensor> outputs = device_tensors(operands.step.writes, operands.workspace);
      op.definition->run_cuda(device_tensors(operands.step.reads, operands.workspace), outputs, op.settings, stream);
    };
    return std::vector{Launch{.foreign = enqueue}};
  };
}

}  // namespace

std::span<const Binding> custom_bindings() {
  static const std::array bindings{Binding{.matches = is<Custom>, .bind = bind_custom, .layouts = all_row_major}};
  return bindings;
}

}  // namespace tercel::cuda
