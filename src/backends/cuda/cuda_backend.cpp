#include "backends/cuda/cuda_backend.hpp"

#include "backends/cuda/bindings.hpp"
#include "backends/cuda/executor.hpp"
#include "backends/cuda/lowering.hpp"
#include "backends/cuda/plan.hpp"
#include "backends/cuda/training/stepper.hpp"
#include "base/log.hpp"

namespace tercel {
namespace cuda {
namespace {

class CudaBackend final : public Backend, public Stepping {
 public:
  explicit CudaBackend(const BackendOptions& options) : target_{Device::open(), options} {
    log::debug("cuda: {} with {} multiprocessors", target_.device.name, target_.device.capabilities.multiprocessors);
  }

  [[nodiscard]] std::string_view name() const override { return "cuda"; }
  [[nodiscard]] bool accepts(const Node& node) const override { return can_lower(node); }

  [[nodiscard]] std::unique_ptr<Plan> compile(Graph graph) const override {
    Schedule schedule = lower(std::move(graph), target_);
    return std::make_unique<CudaPlan>(std::move(schedule), target_);
  }

  [[nodiscard]] std::unique_ptr<Stepper> make_stepper(Graph graph) const override {
    return cuda::make_stepper(lower(std::move(graph), target_), target_);
  }

  [[nodiscard]] std::unique_ptr<Lane> make_lane() const override { return std::make_unique<CudaLane>(); }

  [[nodiscard]] std::shared_ptr<uint8_t[]> allocate(size_t bytes) const override {
    const std::shared_ptr<std::byte> memory = allocate_pinned(bytes);
    return {memory, reinterpret_cast<uint8_t*>(memory.get())};
  }

 private:
  Target target_;
};

}  // namespace
}  // namespace cuda

std::unique_ptr<Backend> make_cuda_backend(const BackendOptions& options) {
  return std::make_unique<cuda::CudaBackend>(options);
}

}  // namespace tercel
