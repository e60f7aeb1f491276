#include "backends/fpga/training/dense_backend.hpp"

#include <algorithm>
#include <chrono>
#include <ranges>

#include "backends/fpga/training/perceptron.hpp"
#include "base/fail.hpp"
#include "ops/conv.hpp"
#include "runtime/memory_planner.hpp"

namespace tercel::fpga::training {
namespace {

class DenseLayoutRules final : public LayoutRules {
  [[nodiscard]] OperandLayouts layouts(const Node& /*node*/) const override {
    return {{Layout::RowMajor, Layout::Weight}, Layout::RowMajor};
  }
};

class DensePlan final : public Plan {
 public:
  DensePlan(const Graph& graph, std::shared_ptr<Driver> driver, double bytes_per_cycle)
      : driver_(std::move(driver)), schedule_(make_schedule(graph, DenseLayoutRules())) {
    plan_memory(schedule_, {.holds_all = true});
    const Coding coding(format_of(driver_->design()));
    for (Step& step : schedule_.steps) {
      step.kernel = step.is_copy() ? "by the processor" : step.op->attributes();
      if (step.is_copy()) continue;
      // With no zeros to skip.
      for (const DenseLayer& layer : step.as<Perceptron>()->layers) {
        step.moved_bytes +=
            step.reads[0].shape[0] * layer.inputs * ceil_div(layer.outputs, coding.lanes()) * kWordBytes;
      }
      step.estimated_cycles =
          std::ceil(static_cast<double>(step.moved_bytes) / std::min<double>(bytes_per_cycle, kWordBytes));
    }
  }

  [[nodiscard]] const Schedule& schedule() const override { return schedule_; }
  [[nodiscard]] std::unique_ptr<Executor> instantiate(Lane& lane) const override;

 private:
  std::shared_ptr<Driver> driver_;
  Schedule schedule_;
};

/// The tensors are the processor's. Each Perceptron has its own copy of its parameters in the core's DDR.
class DenseExecutor final : public Executor {
 public:
  DenseExecutor(const Schedule& schedule, const std::shared_ptr<Driver>& driver)
      : schedule_(schedule), arena_(schedule.arena_bytes), networks_(schedule.steps.size()) {
    for (const Buffer& buffer : schedule.buffers) {
      if (buffer.kind == Buffer::Kind::Constant) std::copy_n(buffer.constant.data(), buffer.bytes, place_of(buffer));
      if (buffer.kind != Buffer::Kind::Output) continue;
      const TensorType& type = schedule.outputs[buffer.index];
      outputs_.emplace_back(type.type, type.shape, place_of(buffer));
    }
    for (auto [step, network] : std::views::zip(schedule.steps, networks_)) {
      if (step.is_copy()) {
        copies_.try_emplace(&step, step.reads[0], step.writes[0], size_of(step.writes[0].type));
        continue;
      }
      network = std::make_unique<DenseNetwork>(driver, step.as<Perceptron>()->layers);
      for (size_t i = 1; i < step.reads.size(); ++i) {
        const Tensor values = gather_elements(schedule.buffers[step.reads[i].buffer].constant, step.reads[i]);
        network->write_parameter(i - 1, {values.data<float>(), static_cast<size_t>(values.size())});
      }
    }
  }

  std::span<const Tensor> run(std::span<const Tensor> inputs, const Frame& frame) override {
    Timing ignored;
    return time(inputs, frame, false, ignored);
  }

  std::span<const Tensor> time(std::span<const Tensor> inputs, const Frame& /*frame*/, bool each_step,
                               Timing& timing) override {
    for (const Buffer& buffer : schedule_.buffers) {
      if (buffer.kind == Buffer::Kind::Input) std::copy_n(inputs[buffer.index].data(), buffer.bytes, place_of(buffer));
    }
    for (auto [step, network] : std::views::zip(schedule_.steps, networks_)) {
      const auto start = std::chrono::steady_clock::now();
      const int64_t cycles = run_step(step, network.get());
      const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
      timing.stage_ms.at(static_cast<size_t>(step.stage)) += elapsed.count();
      timing.cycles += cycles;
      if (!each_step) continue;
      timing.step_cycles.resize(timing.step_ms.size());
      timing.step_cycles.push_back(cycles);
      timing.step_ms.push_back(elapsed.count());
    }
    return outputs_;
  }

 private:
  std::byte* place_of(const Buffer& buffer) { return arena_.data() + buffer.offset; }
  std::byte* base_of(const View& view) { return place_of(schedule_.buffers[view.buffer]); }

  int64_t run_step(const Step& step, DenseNetwork* network) {
    const View& from = step.reads.front();
    const View& to = step.writes.front();
    if (network == nullptr) {
      copies_.at (&step)(base_of(from), base_of(to));
      return 0;
    }
    const auto row = [&](const View& view, int64_t index) {
      float* first = reinterpret_cast<float*>(base_of(view)) + view.offset + index * view.shape[1];
      return std::span(first, first + view.shape[1]);
    };
    uint64_t cycles = 0;
    for (int64_t i = 0; i < from.shape[0]; ++i) cycles += network->forward(row(from, i), row(to, i));
    return static_cast<int64_t>(cycles);
  }

  const Schedule& schedule_;
  std::vector<std::byte> arena_;
  std::vector<std::unique_ptr<DenseNetwork>> networks_;  ///< For each step; null for a copy.
  std::map<const Step*, StridedCopy> copies_;
  std::vector<Tensor> outputs_;
};

std::unique_ptr<Executor> DensePlan::instantiate(Lane& /*lane*/) const {
  return std::make_unique<DenseExecutor>(schedule_, driver_);
}

class DenseBackend final : public Backend {
 public:
  DenseBackend(std::string device, const BoardOptions& options)
      : device_(std::move(device)),
        driver_(open_core(device_, std::nullopt, options)),
        bytes_per_cycle_(options.bytes_per_cycle(driver_->design())) {}

  [[nodiscard]] std::string_view name() const override { return device_; }
  [[nodiscard]] std::optional<Coprocessor> coprocessor() const override {
    const Design& design = driver_->design();
    return Coprocessor{Coding(format_of(design)).lanes(), design.clock_mhz, device_ == "fpga-sim"};
  }
  void prepare(Graph& graph) const override {
    for (const Node* node : graph.nodes()) {
      require(node->as<Conv>() == nullptr, "{}: the device {} runs convolutions only in int8", node->name, device_);
    }
    fuse_perceptrons(graph, [](const Value* value) { return value->constant.has_value(); });
  }
  [[nodiscard]] bool accepts(const Node& node) const override { return node.as<Perceptron>() != nullptr; }
  [[nodiscard]] std::unique_ptr<Plan> compile(Graph graph) const override {
    return std::make_unique<DensePlan>(graph, driver_, bytes_per_cycle_);
  }
  [[nodiscard]] std::unique_ptr<Lane> make_lane() const override { return std::make_unique<Lane>(); }

 private:
  std::string device_;
  std::shared_ptr<Driver> driver_;
  double bytes_per_cycle_;
};

}  // namespace
}  // namespace tercel::fpga::training

std::unique_ptr<tercel::Backend> tercel::make_fpga_dense_backend(const std::string& device,
                                                                 const std::map<std::string, std::string>& settings) {
  return std::make_unique<fpga::training::DenseBackend>(device, fpga::BoardOptions::from(settings));
}
