#include "backends/fpga/inference/plan.hpp"

#include <algorithm>
#include <chrono>
#include <ranges>

#include "backends/fpga/inference/jobs.hpp"
#include "base/fail.hpp"
#include "base/host_device.hpp"
#include "runtime/memory_planner.hpp"

namespace tercel::fpga {
namespace {

/// So that no two tensors share a line of the processor's cache.
constexpr size_t kAlignment = 64;

class CoreLayoutRules final : public LayoutRules {
 public:
  CoreLayoutRules(int64_t beat_bytes, bool concat_in_place) : beat_bytes_(beat_bytes), in_place_(concat_in_place) {}

  [[nodiscard]] OperandLayouts layouts(const Node& /*node*/) const override {
    using enum Layout;
    return {{ChannelsLast, Weight, Weight, ChannelsLast}, ChannelsLast};
  }
  /// The core takes any pitch, but a pixel that starts within a beat may cost one more.
  [[nodiscard]] int64_t pitch(int64_t channels, DataType type) const override {
    return round_up(channels, beat_bytes_ / static_cast<int64_t>(size_of(type)));
  }
  [[nodiscard]] bool joins_in_place() const override { return in_place_; }

 private:
  int64_t beat_bytes_;
  bool in_place_;
};

/// A copy that the processor makes within the shared memory.
class HostCopy {
 public:
  HostCopy(const Step& step, std::span<const Buffer> buffers)
      : copy_(step.reads[0], step.writes[0], size_of(step.writes[0].type)),
        target_{buffers[step.writes[0].buffer].offset, buffers[step.writes[0].buffer].bytes},
        source_{buffers[step.reads[0].buffer].offset, buffers[step.reads[0].buffer].bytes} {}

  void run(const Block& data) const {
    data.invalidate(source_);
    data.invalidate(target_);
    copy_(data.data(source_), data.data(target_));
    data.flush(target_);
  }

 private:
  StridedCopy copy_;
  Range target_;
  Range source_;
};

/// Steps that follow one another on the core, for one start and one interrupt; or one step on the processor.
struct Phase {
  size_t first = 0;
  size_t count = 0;
  std::optional<HostCopy> copy;
  uint32_t entry = 0;
  uint64_t estimated_cycles = 0;
};

/// Puts off the processor's steps for as long as the core has any to do, so that it is started as seldom as can be.
void gather_phases(std::vector<Step>& steps) {
  std::vector<size_t> turns(steps.size());  // The core's are even.
  for (const auto& [index, step] : std::views::enumerate(steps)) {
    size_t& turn = turns[index];
    for (const size_t predecessor : step.predecessors) turn = std::max(turn, turns[predecessor]);
    if (core_takes(step) != (turn % 2 == 0)) ++turn;
  }
  Axes order = all_axes(steps.size());
  std::ranges::stable_sort(order, {}, [&](size_t index) { return turns[index]; });
  std::vector<size_t> places(steps.size());
  std::vector<Step> gathered;
  for (const size_t index : order) {
    places[index] = gathered.size();
    std::vector<size_t>& predecessors = gathered.emplace_back(std::move(steps[index])).predecessors;
    for (size_t& predecessor : predecessors) predecessor = places[predecessor];
    std::ranges::sort(predecessors);
  }
  steps = std::move(gathered);
}

class CorePlan final : public Plan {
 public:
  CorePlan(const Graph& graph, std::shared_ptr<Driver> driver, const Machine& machine, const Savings& savings)
      : driver_(std::move(driver)),
        schedule_(make_schedule(graph, CoreLayoutRules(machine.beat_bytes, savings.concat_in_place))) {
    gather_phases(schedule_.steps);
    plan_memory(schedule_, {.alignment = kAlignment, .holds_all = true, .reuses = savings.reuse_in_buffer});
    require(data_bytes() < kDataWindow, "the tensors exceed the 2 GiB that the FPGA's core can address");
    Assembler assembler(machine, savings.reuse_on_chip);
    for (size_t first = 0; first < schedule_.steps.size(); first += phases_.back().count) {
      phases_.push_back(assemble_phase(first, assembler));
    }
    for (Buffer& buffer : schedule_.buffers) {
      if (buffer.kind == Buffer::Kind::Weight) buffer.constant = Tensor();
    }
    const std::vector<std::byte> program = std::move(assembler).program();
    program_.emplace(driver_, program.size()).write(0, program);
  }

  [[nodiscard]] const Schedule& schedule() const override { return schedule_; }
  [[nodiscard]] std::unique_ptr<Executor> instantiate(Lane& lane) const override;

 private:
  friend class CoreExecutor;

  /// After the tensors, each step has a word for the cycle at which it ended.
  [[nodiscard]] Range stamps(size_t first, size_t count) const {
    return {schedule_.arena_bytes + first * sizeof(uint32_t), count * sizeof(uint32_t)};
  }
  [[nodiscard]] size_t data_bytes() const { return stamps(schedule_.steps.size(), 0).offset; }

  Phase assemble_phase(size_t first, Assembler& assembler) {
    std::vector<Step>& steps = schedule_.steps;
    if (!core_takes(steps[first])) {
      steps[first].kernel = "by the processor";
      return {first, 1, HostCopy(steps[first], schedule_.buffers)};
    }
    Phase phase{first};
    for (size_t i = first; i < steps.size() && core_takes(steps[i]); ++i, ++phase.count) {
      assembler.begin_step(steps[i], kDataWindow + static_cast<uint32_t>(stamps(i, 1).offset));
      assemble(steps[i], schedule_.buffers, assembler);
    }
    phase.entry = assembler.end_list();
    for (const Step& step : std::span(steps).subspan(first, phase.count))
      phase.estimated_cycles += step.estimated_cycles;
    return phase;
  }

  std::shared_ptr<Driver> driver_;
  Schedule schedule_;
  std::vector<Phase> phases_;
  std::optional<Block> program_;
};

class CoreExecutor final : public Executor {
 public:
  explicit CoreExecutor(const CorePlan& plan)
      : plan_(plan), data_(plan.driver_, plan.data_bytes()), inputs_(plan.schedule_.inputs.size()) {
    for (const Buffer& buffer : plan.schedule_.buffers) {
      const Range range{buffer.offset, buffer.bytes};
      if (buffer.kind == Buffer::Kind::Constant) data_.write(range.offset, {buffer.constant.data(), range.bytes});
      if (buffer.kind == Buffer::Kind::Input) inputs_[buffer.index] = range;
      if (buffer.kind == Buffer::Kind::Output) {
        const TensorType& type = plan.schedule_.outputs[buffer.index];
        outputs_.emplace_back(type.type, type.shape, data_.data(range));
        output_ranges_.push_back(range);
      }
    }
  }

  std::byte* input_place(size_t index) override { return data_.data(inputs_[index]); }

  std::span<const Tensor> run(std::span<const Tensor> inputs, const Frame& /*frame*/) override {
    upload(inputs);
    for (const Phase& phase : plan_.phases_) run_phase(phase);
    return download();
  }

  std::span<const Tensor> time(std::span<const Tensor> inputs, const Frame& /*frame*/, bool each_step,
                               Timing& timing) override {
    auto start = std::chrono::steady_clock::now();
    const auto lap = [&](Stage stage) {
      const auto end = std::chrono::steady_clock::now();
      const double elapsed = std::chrono::duration<double, std::milli>(end - std::exchange(start, end)).count();
      timing.stage_ms.at(static_cast<size_t>(stage)) += elapsed;
      return elapsed;
    };
    upload(inputs);
    lap(Stage::Upload);
    for (const Phase& phase : plan_.phases_) {
      const uint64_t cycles = run_phase(phase);
      const double elapsed = lap(Stage::Network);
      timing.cycles += static_cast<int64_t>(cycles);
      if (each_step) time_steps(phase, cycles, elapsed, timing);
    }
    download();
    lap(Stage::Download);
    return outputs_;
  }

 private:
  void upload(std::span<const Tensor> inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      std::byte* place = input_place(i);
      if (inputs[i].data() != place) std::copy_n(inputs[i].data(), inputs_[i].bytes, place);
      data_.flush(inputs_[i]);
    }
  }

  uint64_t run_phase(const Phase& phase) {
    if (!phase.copy) return plan_.driver_->run(*plan_.program_, data_, phase.entry, phase.estimated_cycles);
    phase.copy->run(data_);
    return 0;
  }

  std::span<const Tensor> download() {
    for (const Range range : output_ranges_) data_.invalidate(range);
    // Asking for the bytes is how a simulator learns that the processor reads them.
    for (const Range range : output_ranges_) static_cast<void>(data_.data(range));
    return outputs_;
  }

  /// The phase's time is shared out by the steps' cycles: those counted or, on the twin, those estimated.
  void time_steps(const Phase& phase, uint64_t cycles, double elapsed, Timing& timing) const {
    if (phase.copy) return timing.step_ms.push_back(elapsed);
    const Range range = plan_.stamps(phase.first, phase.count);
    data_.invalidate(range);
    const auto* stamps = reinterpret_cast<const uint32_t*>(data_.data(range));
    timing.step_cycles.resize(timing.step_ms.size());
    for (size_t i = 0; i < phase.count; ++i) {
      const uint64_t end = i + 1 < phase.count ? stamps[i] : cycles;
      const auto counted = timing.step_cycles.emplace_back(end - (i > 0 ? stamps[i - 1] : 0));
      const int64_t share = cycles > 0 ? counted : plan_.schedule_.steps[phase.first + i].estimated_cycles;
      timing.step_ms.push_back(elapsed * static_cast<double>(share) /
                               static_cast<double>(cycles > 0 ? cycles : phase.estimated_cycles));
    }
  }

  const CorePlan& plan_;
  Block data_;
  std::vector<Range> inputs_;
  std::vector<Range> output_ranges_;
  std::vector<Tensor> outputs_;
};

std::unique_ptr<Executor> CorePlan::instantiate(Lane& /*lane*/) const { return std::make_unique<CoreExecutor>(*this); }

}  // namespace

std::unique_ptr<Plan> make_plan(const Graph& graph, std::shared_ptr<Driver> driver, const Machine& machine,
                                const Savings& savings) {
  return std::make_unique<CorePlan>(graph, std::move(driver), machine, savings);
}

}  // namespace tercel::fpga
