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
