#include "runtime/memory_planner.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "base/host_device.hpp"

namespace tercel {
namespace {

/// For each step, the last one in the list that may be running while it is, which may be itself.
std::vector<size_t> last_overlapping_steps(const std::vector<Step>& steps) {
  constexpr size_t kBatch = 64;
  std::vector<size_t> last = all_axes(steps.size());
  for (size_t first = 0; first < steps.size(); first += kBatch) {
    // Bit i of waits[s] says that step first + s cannot start before step first + i is done, or is that step.
    std::vector<uint64_t> waits(steps.size() - first);
    for (size_t s = 0; s < waits.size(); ++s) {
      if (s < kBatch) waits[s] = uint64_t{1} << s;
      for (const size_t predecessor : steps[first + s].predecessors) {
        if (predecessor >= first) waits[s] |= waits[predecessor - first];
      }
    }
    uint64_t open = ~uint64_t{0};
    for (size_t s = waits.size(); s-- > 0 && open != 0; open &= waits[s]) {
      for (uint64_t found = open & ~waits[s]; found != 0; found &= found - 1) {
        const auto i = static_cast<size_t>(std::countr_zero(found));
        if (i < s) last[first + i] = first + s;
      }
    }
  }
  return last;
}

/// Best-fit allocation in an address space that grows as needed.
class Space {
 public:
  size_t take(size_t bytes) {
    if (const auto best = by_size_.lower_bound({bytes, 0}); best != by_size_.end()) {
      const auto [size, offset] = *best;
      remove_gap(offset);
      if (size > bytes) add_gap(offset + bytes, size - bytes);
      return offset;
    }
    size_t offset = end_;
    if (!by_offset_.empty() && by_offset_.rbegin()->first + by_offset_.rbegin()->second == end_) {
      offset = by_offset_.rbegin()->first;
      remove_gap(offset);
    }
    end_ = offset + bytes;
    return offset;
  }

  void give_back(size_t offset, size_t bytes) {
    if (by_offset_.contains(offset + bytes)) bytes += remove_gap(offset + bytes);
    if (auto before = by_offset_.lower_bound(offset); before != by_offset_.begin()) {
      --before;
      if (before->first + before->second == offset) {
        offset = before->first;
        bytes += remove_gap(offset);
      }
    }
    add_gap(offset, bytes);
  }

  [[nodiscard]] size_t size() const { return end_; }

 private:
  void add_gap(size_t offset, size_t bytes) {
    by_offset_[offset] = bytes;
    by_size_.emplace(bytes, offset);
  }

  size_t remove_gap(size_t offset) {
    const size_t bytes = by_offset_.extract(offset).mapped();
    by_size_.erase({bytes, offset});
    return bytes;
  }

  std::map<size_t, size_t> by_offset_;
  std::set<std::pair<size_t, size_t>> by_size_;
  size_t end_ = 0;
};

/// A buffer or a step's scratch, which holds its space from one step to another.
struct Tenant {
  size_t* offset = nullptr;
  size_t bytes = 0;
  size_t first = 0;
  size_t last = 0;
};

std::vector<Tenant> list_tenants(Schedule& schedule, const MemoryRules& rules) {
  const std::vector<size_t> last =
      rules.concurrent ? last_overlapping_steps(schedule.steps) : all_axes(schedule.steps.size());
  std::vector<Tenant> tenants(schedule.buffers.size());
  for (size_t s = 0; s < schedule.steps.size(); ++s) {
    Step& step = schedule.steps[s];
    for (const auto* views : {&step.reads, &step.writes}) {
      for (const View& view : *views) {
        Buffer& buffer = schedule.buffers[view.buffer];
        if (buffer.kind != Buffer::Kind::Arena) continue;
        Tenant& tenant = tenants[view.buffer];
        if (tenant.offset == nullptr) tenant = {&buffer.offset, buffer.bytes, s};
        tenant.last = std::max(tenant.last, last[s]);
      }
    }
    tenants.push_back({&step.scratch_offset, step.scratch_bytes, s, last[s]});
  }
  for (size_t i = 0; i < schedule.buffers.size() && rules.holds_all; ++i) {
    Buffer& buffer = schedule.buffers[i];
    if (buffer.kind == Buffer::Kind::Arena || buffer.kind == Buffer::Kind::Weight) continue;
    tenants[i] = {&buffer.offset, buffer.bytes, 0, schedule.steps.size()};
  }
  std::erase_if(tenants, [](const Tenant& tenant) { return tenant.bytes == 0; });
  for (Tenant& tenant : tenants) tenant.bytes = round_up(tenant.bytes, rules.alignment);
  return tenants;
}

}  // namespace

void plan_memory(Schedule& schedule, const MemoryRules& rules) {
  std::vector<Tenant> tenants = list_tenants(schedule, rules);
  std::ranges::stable_sort(tenants, {}, &Tenant::first);
  Space space;
  std::multimap<size_t, const Tenant*> by_last_step;
  for (const Tenant& tenant : tenants) {
    while (rules.reuses && !by_last_step.empty() && by_last_step.begin()->first < tenant.first) {
      const Tenant* leaving = by_last_step.extract(by_last_step.begin()).mapped();
      space.give_back(*leaving->offset, leaving->bytes);
    }
    *tenant.offset = space.take(tenant.bytes);
    by_last_step.emplace(tenant.last, &tenant);
  }
  schedule.arena_bytes = space.size();
}

}  // namespace tercel
