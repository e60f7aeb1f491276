#pragma once

#include <optional>
#include <vector>

#include "backends/cuda/bindings.hpp"

namespace tercel::cuda {

class CudaPlan final : public Plan {
 public:
  /// Plans the memory, chooses kernels and uploads the weights. `target` outlives the plan.
  CudaPlan(Schedule schedule, const Target& target);

  [[nodiscard]] const Schedule& schedule() const override { return schedule_; }
  [[nodiscard]] std::unique_ptr<Executor> instantiate(Lane& lane) const override;

  [[nodiscard]] const Capabilities& device() const { return target_.device.capabilities; }
  [[nodiscard]] Workspace make_workspace() const { return {schedule_, constants_, device().integrated}; }
  [[nodiscard]] std::vector<Launch> launches(size_t step, const Workspace& workspace) const;
  /// All the steps, or those of one stage. Steps that do not depend on each other run side by side.
  [[nodiscard]] LaunchGraph graph(const Workspace& workspace, std::optional<Stage> stage = {}) const;

 private:
  void upload_constants(const Stream& stream);
  /// Tries each shortlist's choices in the whole network, where caches are cold and layers overlap as they will.
  void refine(const Shortlists& shortlists, const std::function<void(size_t step)>& bind, const Workspace& trial,
              const Stream& stream);

  const Target& target_;
  Schedule schedule_;
  std::vector<DeviceMemory> owned_;
  std::vector<const std::byte*> constants_;
  std::vector<Recipe> recipes_;
  std::vector<std::vector<DeviceMemory>> step_memory_;
};

}  // namespace tercel::cuda
