#pragma once

#include <array>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "graph/graph.hpp"
#include "runtime/schedule.hpp"
#include "runtime/tuning_hints.hpp"

namespace tercel {

enum class Precision : uint8_t { Fp32, Half };

struct BackendOptions {
  Precision precision = Precision::Fp32;
  int threads = 0;  ///< 0 for all that the process may use.
  bool tune = false;
  std::shared_ptr<TuningHints> hints = std::make_shared<TuningHints>();
};

/// What one context needs in order to work on a device, such as threads or a stream. Its executors run one at a time.
class Lane {
 public:
  virtual ~Lane() = default;
};

/// The times of one run.
struct Timing {
  std::array<double, kStageCount> stage_ms{};  ///< Indexed by Stage.
  std::vector<double> step_ms;                 ///< For each step of the schedule, where asked for.
  int64_t cycles = 0;                          ///< Those that a coprocessor counted.
  std::vector<int64_t> step_cycles;            ///< As step_ms, as far as a coprocessor's last step.
};

/// A core beside the processor that runs only some integer layers, in memory that both reach.
struct Coprocessor {
  int64_t multipliers = 0;
  double clock_mhz = 0;
  bool simulated = false;  ///< Then a run is slow, and always takes the same cycles.
};

/// What a device asks of the quantiser.
struct Int8Rules {
  double least_share = 0.85;    ///< Of the multiplications, in eight bits. Fragile layers may stay wider within that.
  bool byte_residuals = false;  ///< Whether what is added to a convolution's result must have eight bits too.
};

/// A device's measured limits.
struct Peaks {
  double flops_per_ms = 0;
  double bytes_per_ms = 0;
};

/// A plan with an arena of its own.
class Executor {
 public:
  virtual ~Executor() = default;

  /// Takes and gives dense host tensors of the schedule's types; the inputs may have any alignment that their type
  /// allows. The outputs belong to the executor, stay where they are, and last until its next run. Allocates nothing.
  virtual std::span<const Tensor> run(std::span<const Tensor> inputs, const Frame& frame) = 0;
  /// The same, but a device may return at once. The outputs are then ready after wait(), which throws what run() would.
  virtual std::span<const Tensor> start(std::span<const Tensor> inputs, const Frame& frame) {
    return run(inputs, frame);
  }
  virtual void wait() {}
  /// Where an input has to be for the device, if it has a place of its own. One that is given there is not copied.
  [[nodiscard]] virtual std::byte* input_place(size_t /*index*/) { return nullptr; }
  /// Asks, before the first run, that an output be written at `place`. An executor need not comply.
  virtual void place_output(size_t /*index*/, std::byte* /*place*/) {}
  /// As run(), adding this run's times to the stages and, with `each_step`, appending its steps'.
  virtual std::span<const Tensor> time(std::span<const Tensor> inputs, const Frame& frame, bool each_step,
                                       Timing& timing) = 0;
};

/// A partition compiled for a device: kernels, packed weights and a memory plan. Threads share it.
class Plan {
 public:
  virtual ~Plan() = default;

  [[nodiscard]] virtual const Schedule& schedule() const = 0;
  /// `lane` comes from the back end that compiled this plan. Both outlive the executor.
  [[nodiscard]] virtual std::unique_ptr<Executor> instantiate(Lane& lane) const = 0;
};

/// A device. Making one throws if the device is absent or lacks the precision. Threads share it, and it outlives its
/// plans and lanes.
class Backend {
 public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual std::string_view name() const = 0;
  [[nodiscard]] virtual std::optional<Coprocessor> coprocessor() const { return {}; }
  [[nodiscard]] virtual Int8Rules int8_rules() const { return {}; }
  /// A coprocessor can judge only lowered nodes, so it rewrites the whole graph before that is partitioned.
  virtual void prepare(Graph& /*graph*/) const {}
  /// What is declined here runs on the CPU. Never asked about data movement, nor about nodes without elements.
  [[nodiscard]] virtual bool accepts(const Node& node) const = 0;
  /// Lowers a graph of accepted nodes: rewrite(), make_schedule(), a kernel for each step, plan_memory().
  [[nodiscard]] virtual std::unique_ptr<Plan> compile(Graph graph) const = 0;
  [[nodiscard]] virtual std::unique_ptr<Lane> make_lane() const = 0;
  /// Takes a moment. The bandwidth is that of reading `footprint` bytes again and again.
  [[nodiscard]] virtual std::optional<Peaks> measure_peaks(size_t /*footprint*/) const { return {}; }
  /// Host memory that the device reads fastest.
  [[nodiscard]] virtual std::shared_ptr<uint8_t[]> allocate(size_t bytes) const {
    return std::shared_ptr<uint8_t[]>(new uint8_t[bytes]());
  }
};

}  // namespace tercel
