#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "model/model.hpp"
#include "runtime/partition.hpp"

namespace tercel {

/// How a run was compiled, for `inspect` and `bench --layers`.
struct Report {
  struct Pass {
    std::string name;
    size_t nodes_before = 0;
    size_t nodes_after = 0;
  };
  struct Partition {
    std::string device;
    Schedule schedule;  ///< Timing::step_ms follows the partitions' steps in order.
  };

  std::vector<Pass> passes;
  std::vector<Partition> partitions;
  std::vector<std::string> host_nodes;  ///< Control flow and data-dependent shapes, which run between plans.
};

/// A model on a device. It compiles plans for the shapes that it is given, and keeps them for all its runners.
class Program {
 public:
  /// Throws if the model has operators that Tercel lacks, naming them all.
  Program(std::shared_ptr<const Model::Body> body, Backends backends);
  ~Program();

  [[nodiscard]] const Model::Body& body() const;

 private:
  friend class Runner;
  struct State;
  std::unique_ptr<State> state_;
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
  /// Runs, and times the stages and, with `each_step`, the steps.
  Timing time(std::span<const Tensor> inputs, const Frame& frame = {}, bool each_step = false);
  /// Runs, and tells how.
  Report report(std::span<const Tensor> inputs, const Frame& frame = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tercel
