#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <vector>

#include "engine/program.hpp"
#include "standard/specialise.hpp"

namespace tercel {

/// The few entries that were used last.
template <typename Pointer>
class RecentlyUsed {
 public:
  /// The entry that `matches`, or else a new one from `make`. Finding one allocates nothing.
  template <typename Matches, typename Make>
  Pointer& get(Matches matches, Make make) {
    auto found = std::ranges::find_if(entries_, matches);
    if (found == entries_.end()) {
      Pointer made = make();
      if (entries_.size() == kCapacity) entries_.pop_back();
      found = entries_.insert(entries_.end(), std::move(made));
    }
    std::rotate(entries_.begin(), found, found + 1);
    return entries_.front();
  }

 private:
  static constexpr size_t kCapacity = 8;
  std::vector<Pointer> entries_;
};

struct CompiledSegment;

/// The segments compiled so far from one position of a body, for different shapes. Threads share it.
class SegmentCache {
 public:
  std::shared_ptr<const CompiledSegment> get(const Program& program, const Position& start,
                                             std::span<const Tensor> live);

 private:
  std::mutex mutex_;
  RecentlyUsed<std::shared_ptr<const CompiledSegment>> segments_;
};

/// A Segment as plans, with what follows it.
struct CompiledSegment {
  struct Part {
    const Backend* backend;
    std::unique_ptr<Plan> plan;
    std::vector<Partitioning::Source> inputs;
  };

  Types input_types;
  std::vector<std::pair<size_t, Tensor>> deciding;  ///< Inputs that must hold these very elements.

  std::vector<PassRecord> passes;
  std::vector<Part> parts;
  std::vector<Partitioning::Source> outputs;

  Segment::End end = Segment::End::Outputs;
  Position stop;  ///< Where the plans end.
  Position
      resume;  ///< Where the next segment starts: at `stop`, or after the host node there, with its outputs live too.
  /// The subgraphs of that host node, by attribute. What they capture at run time follows their own inputs.
  std::map<std::string, std::shared_ptr<const Program>, std::less<>> subprograms;
  mutable SegmentCache successors;

  /// Allocates nothing.
  [[nodiscard]] bool fits(std::span<const Tensor> live) const;
};

}  // namespace tercel
