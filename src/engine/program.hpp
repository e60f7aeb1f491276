#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "emulate/emulation.hpp"
#include "model/model.hpp"
#include "passes/simplify.hpp"
#include "runtime/partition.hpp"

namespace tercel {

/// How a run was compiled, for `inspect` and `bench --layers`.
struct Report {
  struct Partition {
    std::string device;
    Schedule schedule;  ///< Timing::step_ms follows the partitions' steps in order.
  };

  std::vector<PassRecord> passes;
  std::vector<Partition> partitions;
  std::vector<std::string> host_nodes;  ///< Control flow and data-dependent shapes, which run between plans.
};

/// What a program is compiled for.
struct Target {
  Backends backends;
  std::optional<Emulation> emulation;

  /// The reference device is the oracle for the passes too. Emulation rounds folded weights, so it always needs them.
  [[nodiscard]] bool simplifies() const { return backends.size() > 1 || emulation; }
};

class SegmentCache;

/// A model on a device. It compiles plans for the shapes that it is given, and keeps them for all its runners.
class Program {
 public:
  /// Throws if the model has operators that Tercel lacks, naming them all.
  Program(std::shared_ptr<const Model::Body> body, Target target);
  ~Program();

  [[nodiscard]] const Model::Body& body() const { return *body_; }
  [[nodiscard]] const Target& target() const { return target_; }
  /// Those that start at the body's first node.
  [[nodiscard]] SegmentCache& segments() const { return *segments_; }

 private:
  std::shared_ptr<const Model::Body> body_;
  Target target_;
  std::unique_ptr<SegmentCache> segments_;
};

/// Runs a program, for one thread. Once it has seen its inputs' shapes, a run without host nodes allocates nothing.
class Runner {
 public:
  explicit Runner(std::shared_ptr<const Program> program);
  Runner(Runner&& other) noexcept;
  Runner& operator=(Runner&& other) noexcept;
  ~Runner();

  /// Checks the inputs against the model. The outputs last until the next run.
  std::span<const Tensor> run(std::span<const Tensor> inputs, const Frame& frame = {});
  /// run() in two halves, between which a GPU works on its own.
  void start(std::span<const Tensor> inputs, const Frame& frame = {});
  std::span<const Tensor> wait();
  /// Runs, and times the stages and, with `each_step`, the steps.
  Timing time(std::span<const Tensor> inputs, const Frame& frame = {}, bool each_step = false);
  /// Runs, and tells how.
  Report report(std::span<const Tensor> inputs, const Frame& frame = {});

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// Makes a run's outputs last beyond the next.
std::vector<Tensor> copies_of(std::span<const Tensor> tensors);

}  // namespace tercel
