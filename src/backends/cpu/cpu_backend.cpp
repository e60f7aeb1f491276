#include "backends/cpu/cpu_backend.hpp"

#include <chrono>

#include "backends/cpu/layers/layer.hpp"
#include "backends/cpu/peaks.hpp"
#include "backends/cpu/strips/chains.hpp"
#include "backends/cpu/training/layers.hpp"
#include "backends/cpu/training/stepper.hpp"
#include "ops/conv.hpp"
#include "ops/movement.hpp"
#include "runtime/lowering.hpp"
#include "runtime/memory_planner.hpp"

namespace tercel::cpu {
namespace {

const LayerKind& kind_for(const Operator& op, const Types& inputs) {
  static constexpr std::array kKinds{&kVariableConvLayer,
                                     &kConvLayer,
                                     &kConvTransposeLayer,
                                     &kGatedConvTransposeLayer,
                                     &kWeightGradientLayer,
                                     &kMatMulLayer,
                                     &kDenseLayer,
                                     &kUnaryLayer,
                                     &kBinaryLayer,
                                     &kGateLayer,
                                     &kReduceLayer,
                                     &kSoftmaxLayer,
                                     &kNormaliseLayer,
                                     &kPoolLayer,
                                     &kMaxPoolGradientLayer,
                                     &kResizeLayer,
                                     &kWarpLayer,
                                     &kGridSampleLayer,
                                     &kCostVolumeLayer,
                                     &kImageLayer,
                                     &kBoxesLayer,
                                     &kRoundedLayer,
                                     &kCastLayer,
                                     &kQuantiseLayer,
                                     &kDequantiseLayer,
                                     &kDropoutLayer,
                                     &kUpdateLayer};
  for (const LayerKind* kind : kKinds) {
    if (kind->takes(op, inputs)) return *kind;
  }
  return kPlainLayer;
}

const LayerKind& kind_for(const Step& step) {
  Types inputs;
  for (const View& view : step.reads) inputs.push_back({view.type, view.shape});
  return kind_for(*step.op, inputs);
}

std::unique_ptr<Layer> make_layer(const Site& site) {
  return site.step.is_copy() ? make_copy(site) : kind_for(site.step).make(site);
}

std::optional<RowPlan> plan_rows(const Site& site) {
  const auto plan = site.step.is_copy() ? nullptr : kind_for(site.step).plan_rows;
  return plan != nullptr && site.step.writes[0].shape[0] == 1 ? plan(site) : std::nullopt;
}

class CpuLayoutRules final : public LayoutRules {
  [[nodiscard]] OperandLayouts layouts(const Node& node) const override {
    return kind_for(*node.op, types_of(node.inputs)).layouts(node);
  }

  /// Wide pixels of floats start on cache lines; on narrow ones the padding would cost more than split loads do.
  [[nodiscard]] int64_t pitch(int64_t channels, DataType type) const override {
    return channels >= 48 && type != DataType::UInt8 ? whole_lines(channels) : channels;
  }
};

/// Siblings share the work on their input, but one that feeds a Concat would then have to be copied there.
Rule merge_unjoined_siblings() {
  return {"sibling convolutions", [merge = lowering::merge_sibling_convs().propose](Graph& graph, const Node& node) {
            const auto is_joined = [](const Node* user) {
              const auto& readers = user->output()->users;
              return user->as<Concat>() == nullptr &&
                     std::any_of(readers.begin(), readers.end(),
                                 [](const Node* reader) { return reader->as<Concat>() != nullptr; });
            };
            if (node.as<FusedConv>() == nullptr) return Patch{};
            const auto& siblings = node.inputs[0]->users;
            return std::any_of(siblings.begin(), siblings.end(), is_joined) ? Patch{} : merge(graph, node);
          }};
}

Schedule lower(Graph graph) {
  lowering::fuse_convolutions(graph);
  rewrite(graph, std::array{lowering::fuse_quantisation()});
  rewrite(graph, std::array{merge_unjoined_siblings()});
  lower_variable_weights(graph);
  return make_schedule(graph, CpuLayoutRules());
}

void count_streamed_operands(Schedule& schedule, const Machine& machine) {
  for (Step& step : schedule.steps) {
    for (const auto* views : {&step.reads, &step.writes}) {
      for (const View& view : *views) {
        const size_t bytes = element_count(view.shape) * size_of(view.type);
        const bool streamed =
            schedule.buffers[view.buffer].kind != Buffer::Kind::Weight && bytes > machine.cache_bytes * machine.threads;
        if (streamed) step.streamed_bytes += static_cast<double>(bytes);
      }
    }
  }
}

class CpuLane final : public Lane {
 public:
  explicit CpuLane(int threads) : pool(threads) {}
  ThreadPool pool;
};

class CpuPlan final : public Plan {
 public:
  CpuPlan(Schedule schedule, const Machine& machine, const BackendOptions& options) : schedule_(std::move(schedule)) {
    ThreadPool pool(machine.threads);
    const Workshop workshop{machine, weights_, pool};
    std::vector<std::optional<RowPlan>> rows;
    for (Step& step : schedule_.steps) rows.push_back(plan_rows({step, schedule_.buffers, options, workshop}));
    const std::vector<Chain> chains = find_chains(schedule_, rows, machine);
    for (const Chain& chain : chains) {
      const std::span steps = std::span(schedule_.steps).subspan(chain.first, chain.count);
      std::vector<std::unique_ptr<Layer>> layers;
      for (Step& step : steps)
        layers.push_back(make_layer({step, schedule_.buffers, options, workshop, chain.count > 1}));
      layers_.push_back(chain.count == 1
                            ? std::move(layers.front())
                            : make_chain_layer({steps, std::span(rows).subspan(chain.first, chain.count), chain.first},
                                               chain.bands, std::move(layers), schedule_.buffers.size()));
      scratch_bytes_ = std::max(scratch_bytes_, round_up(layers_.back()->scratch_bytes(), Arena::kAlignment));
    }
    merge_steps(schedule_, chains);
    count_streamed_operands(schedule_, machine);
    for (Buffer& buffer : schedule_.buffers) {
      if (buffer.kind == Buffer::Kind::Weight) buffer.constant = Tensor();
    }
    plan_memory(schedule_, {.alignment = Arena::kAlignment});
  }

  [[nodiscard]] const Schedule& schedule() const override { return schedule_; }
  [[nodiscard]] std::unique_ptr<Executor> instantiate(Lane& lane) const override;

  [[nodiscard]] const Layer& layer(size_t step) const { return *layers_[step]; }
  [[nodiscard]] size_t scratch_bytes() const { return scratch_bytes_; }

 private:
  Schedule schedule_;
  Arena weights_;
  std::vector<std::unique_ptr<Layer>> layers_;
  size_t scratch_bytes_ = 0;  ///< For each worker.
};

class CpuExecutor final : public Executor {
 public:
  CpuExecutor(const CpuPlan& plan, ThreadPool& pool)
      : plan_(plan),
        workers_{pool, memory_.allocate<std::byte>(plan.scratch_bytes() * pool.size()).data(), plan.scratch_bytes()},
        arena_(memory_.allocate<std::byte>(plan.schedule().arena_bytes).data()) {
    for (const TensorType& output : plan.schedule().outputs) outputs_.emplace_back(output.type, output.shape);
    for (const Buffer& buffer : plan.schedule().buffers) {
      if (buffer.kind == Buffer::Kind::Input) input_buffers_.push_back(buffers_.size());
      buffers_.push_back(address_of(buffer));
    }
  }

  std::span<const Tensor> run(std::span<const Tensor> inputs, const Frame& frame) override {
    return run_steps(inputs, frame, [](const Step& /*step*/) {});
  }

  void place_output(size_t index, std::byte* place) override {
    outputs_[index] = Tensor(outputs_[index].type(), outputs_[index].shape(), place);
    std::ranges::transform(plan_.schedule().buffers, buffers_.begin(),
                           [&](const Buffer& buffer) { return address_of(buffer); });
  }

  std::span<const Tensor> time(std::span<const Tensor> inputs, const Frame& frame, bool each_step,
                               Timing& timing) override {
    auto start = std::chrono::steady_clock::now();
    return run_steps(inputs, frame, [&](const Step& step) {
      const auto end = std::chrono::steady_clock::now();
      const double elapsed = std::chrono::duration<double, std::milli>(end - std::exchange(start, end)).count();
      timing.stage_ms.at(static_cast<size_t>(step.stage)) += elapsed;
      if (each_step) timing.step_ms.push_back(elapsed);
    });
  }

 private:
  /// No step writes to a constant, nor to an input but the state of a Stepper.
  static std::byte* read_only(const Tensor& tensor) { return const_cast<std::byte*>(tensor.data()); }

  std::byte* address_of(const Buffer& buffer) {
    switch (buffer.kind) {
      case Buffer::Kind::Arena: return arena_ + buffer.offset;
      case Buffer::Kind::Output: return outputs_[buffer.index].data();
      default: return read_only(buffer.constant);
    }
  }

  template <typename After>
  std::span<const Tensor> run_steps(std::span<const Tensor> inputs, const Frame& frame, const After& after) {
    const Schedule& schedule = plan_.schedule();
    for (const size_t buffer : input_buffers_) buffers_[buffer] = read_only(inputs[schedule.buffers[buffer].index]);
    for (size_t index = 0; index < schedule.steps.size(); ++index) {
      const Step& step = schedule.steps[index];
      plan_.layer(index).run({buffers_, frame, workers_, arena_ + step.scratch_offset});
      after(step);
    }
    return outputs_;
  }

  const CpuPlan& plan_;
  Arena memory_;
  Workers workers_;
  std::byte* arena_;
  std::vector<Tensor> outputs_;
  std::vector<std::byte*> buffers_;
  std::vector<size_t> input_buffers_;
};

std::unique_ptr<Executor> CpuPlan::instantiate(Lane& lane) const {
  return std::make_unique<CpuExecutor>(*this, static_cast<CpuLane&>(lane).pool);
}

class CpuBackend final : public Backend, public Stepping {
 public:
  explicit CpuBackend(const BackendOptions& options) : options_(options), machine_(Machine::detect(options.threads)) {}

  [[nodiscard]] std::string_view name() const override { return "cpu"; }
  [[nodiscard]] bool accepts(const Node& /*node*/) const override { return true; }
  [[nodiscard]] std::unique_ptr<Plan> compile(Graph graph) const override {
    return std::make_unique<CpuPlan>(lower(std::move(graph)), machine_, options_);
  }
  [[nodiscard]] std::unique_ptr<Stepper> make_stepper(Graph graph) const override {
    Schedule schedule = lower(std::move(graph));
    const size_t carried = schedule.outputs.size();
    carry_state(schedule);
    return cpu::make_stepper(std::make_unique<CpuPlan>(std::move(schedule), machine_, options_), make_lane(), carried);
  }
  [[nodiscard]] std::unique_ptr<Lane> make_lane() const override { return std::make_unique<CpuLane>(machine_.threads); }
  [[nodiscard]] std::optional<Peaks> measure_peaks(size_t footprint) const override {
    return cpu::measure_peaks(machine_, footprint);
  }

 private:
  BackendOptions options_;
  Machine machine_;
};

}  // namespace
}  // namespace tercel::cpu

std::unique_ptr<tercel::Backend> tercel::make_cpu_backend(const BackendOptions& options) {
  return std::make_unique<cpu::CpuBackend>(options);
}
