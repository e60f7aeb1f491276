#pragma once

#include <optional>
#include <span>
#include <vector>

#include "backends/cpu/layers/layer.hpp"

namespace tercel::cpu {

/// Consecutive steps that run together, a strip of rows at a time, so that the images between them stay in the cache.
/// The last step's rows are cut into bands. A worker takes a band through all the steps, keeping only the rows that
/// are still needed of each image in between; where bands meet, both compute the rows that both need.
struct Chain {
  size_t first = 0;
  size_t count = 1;
  int64_t bands = 1;
};

/// Cuts the schedule into chains, most of them of one step, for the least estimated time.
/// `rows` has an entry for each step that can run in strips.
std::vector<Chain> find_chains(const Schedule& schedule, std::span<const std::optional<RowPlan>> rows,
                               const Machine& machine);

/// Which steps of a chain feed which, and so which rows each must compute.
class RowFlow {
 public:
  struct Edge {
    size_t writer;
    size_t reader;
    size_t operand;
  };

  RowFlow(std::span<const Step> steps, std::span<const std::optional<RowPlan>> rows, size_t first_step);

  [[nodiscard]] size_t size() const { return steps_.size(); }
  [[nodiscard]] const View& output(size_t step) const { return steps_[step].writes[0]; }
  [[nodiscard]] const RowPlan& plan(size_t step) const { return *rows_[step]; }
  [[nodiscard]] const std::vector<Edge>& edges() const { return edges_; }

  /// The writer's rows that the reader's `rows` depend on.
  [[nodiscard]] Range needed(const Edge& edge, Range rows) const;
  /// The rows that each step computes for one of the bands.
  [[nodiscard]] std::vector<Range> rows_for(int64_t band, int64_t bands) const;

 private:
  std::span<const Step> steps_;
  std::span<const std::optional<RowPlan>> rows_;
  std::vector<Edge> edges_;
};

/// `layers` are those of the flow's steps, made for strips.
std::unique_ptr<Layer> make_chain_layer(const RowFlow& flow, int64_t bands, std::vector<std::unique_ptr<Layer>> layers,
                                        size_t buffer_count);

/// Makes one step of each chain. The images inside a chain no longer take space in the arena.
void merge_steps(Schedule& schedule, std::span<const Chain> chains);

}  // namespace tercel::cpu
