#include "backends/cpu/strips/chains.hpp"

#include <cmath>
#include <limits>
#include <map>
#include <ranges>

namespace tercel::cpu {
namespace {

constexpr size_t kLongestChain = 16;

int64_t height_of(const View& image) { return image.shape[2]; }
double bytes_of(const View& view) { return static_cast<double>(element_count(view.shape) * size_of(view.type)); }

/// Estimates, in a core's cycles, what a chain saves in memory traffic and what it loses in rows computed twice.
class ChainFinder {
 public:
  ChainFinder(const Schedule& schedule, std::span<const std::optional<RowPlan>> rows, const Machine& machine)
      : schedule_(schedule),
        rows_(rows),
        threads_(machine.threads),
        cache_(static_cast<double>(machine.cache_bytes)),
        uses_(schedule.buffers.size()) {
    for (size_t index = 0; index < schedule.steps.size(); ++index) {
      for (const auto* views : {&schedule.steps[index].writes, &schedule.steps[index].reads}) {
        for (const View& view : *views) note_use(view, index);
      }
    }
  }

  /// The best cuts up to each step follow from the best cuts up to the earlier ones.
  [[nodiscard]] std::vector<Chain> run() const {
    const size_t steps = schedule_.steps.size();
    std::vector<double> cycles(steps + 1);
    std::vector<Chain> last(steps + 1);
    for (size_t end = 1; end <= steps; ++end) {
      last[end] = {.first = end - 1};
      cycles[end] = cycles[end - 1] + cycles_alone(end - 1);
      for (size_t count = 2; count <= std::min(end, kLongestChain) && rows_[end - 1] && rows_[end - count]; ++count) {
        const size_t first = end - count;
        if (!is_closed(first, end)) continue;
        const RowFlow flow(std::span(schedule_.steps).subspan(first, count), rows_.subspan(first, count), first);
        for (int64_t rounds = 1; rounds <= 8 && rounds * threads_ <= height_of(flow.output(count - 1)); rounds *= 2) {
          const double total = cycles[first] + cycles_together(flow, first, rounds);
          if (total < cycles[end]) cycles[end] = total, last[end] = {first, count, rounds * threads_};
        }
      }
    }
    std::vector<Chain> chains;
    for (size_t end = steps; end > 0; end = last[end].first) chains.push_back(last[end]);
    std::reverse(chains.begin(), chains.end());
    return chains;
  }

 private:
  static constexpr double kCyclesToJoin = 3000;  ///< For all threads to start a step and finish it.

  struct Uses {
    size_t first = std::numeric_limits<size_t>::max();
    size_t last = 0;
    bool by_whole_rows = true;  ///< Whether each view is some channels of every pixel of one image.
  };

  void note_use(const View& view, size_t step) {
    Uses& uses = uses_[view.buffer];
    const Buffer& buffer = schedule_.buffers[view.buffer];
    uses.first = std::min(uses.first, step);
    uses.last = step;
    const View& written = schedule_.steps[uses.first].writes[0];
    uses.by_whole_rows = uses.by_whole_rows && buffer.kind == Buffer::Kind::Arena && view.shape.size() == 4 &&
                         view.strides[1] == 1 && view.offset < view.pitch() && view.strides == written.strides &&
                         height_of(view) * view.strides[2] * size_of(view.type) == buffer.bytes;
  }

  /// Whether the steps alone use every image that they write, but the last.
  [[nodiscard]] bool is_closed(size_t first, size_t end) const {
    const size_t result = schedule_.steps[end - 1].writes[0].buffer;
    for (size_t step = first; step + 1 < end; ++step) {
      const size_t buffer = schedule_.steps[step].writes[0].buffer;
      const Uses& uses = uses_[buffer];
      if (buffer == result || !uses.by_whole_rows || uses.first < first || uses.last >= end) return false;
    }
    return true;
  }

  /// The cycles that arithmetic does not hide, for each byte that a core moves among `resident` others.
  [[nodiscard]] double cycles_per_byte(double resident) const {
    const double caches = resident / cache_;
    return std::clamp((caches - 0.5) / 1.5, 0.0, 1.0) / 40 + std::clamp((caches - 3) / 9, 0.0, 1.0) / 16;
  }

  /// What a core reads and writes of a step's images; of those, what comes from or goes to steps outside the range.
  [[nodiscard]] std::pair<double, double> traffic(size_t index, size_t first, size_t end) const {
    const Step& step = schedule_.steps[index];
    double all = bytes_of(step.writes[0]);
    double outside = index + 1 == end ? all : 0;
    for (const View& view : step.reads) {
      if (schedule_.buffers[view.buffer].kind == Buffer::Kind::Weight) continue;
      all += bytes_of(view);
      const bool inside =
          schedule_.buffers[view.buffer].kind == Buffer::Kind::Arena && uses_[view.buffer].first >= first;
      if (!inside) outside += bytes_of(view);
    }
    return {all / static_cast<double>(threads_), outside / static_cast<double>(threads_)};
  }

  [[nodiscard]] double cycles_alone(size_t step) const {
    if (!rows_[step]) return 0;
    const double bytes = traffic(step, step, step + 1).first;
    return rows_[step]->cycles_alone + bytes * cycles_per_byte(bytes + rows_[step]->working_bytes) + kCyclesToJoin;
  }

  [[nodiscard]] double cycles_together(const RowFlow& flow, size_t first, int64_t rounds) const {
    // The last worker's bands are the tallest.
    std::vector<Range> rows;
    double cycles = kCyclesToJoin;
    for (int64_t band = rounds * (threads_ - 1); band < rounds * threads_; ++band) {
      rows = flow.rows_for(band, rounds * threads_);
      for (size_t step = 0; step < flow.size(); ++step) cycles += flow.plan(step).cycles_for(rows[step].size());
    }
    const double resident = resident_bytes(flow, rows);
    for (size_t step = 0; step < flow.size(); ++step) {
      const auto [all, outside] = traffic(first + step, first, first + flow.size());
      cycles += flow.plan(step).cycles_to_start + outside * cycles_per_byte(outside + resident) +
                (all - outside) * cycles_per_byte(resident);
    }
    // The fewer the bands, the less a faster core can take over from a slower one.
    return cycles * (1 + (threads_ > 1 ? 0.05 / static_cast<double>(rounds) : 0));
  }

  static double resident_bytes(const RowFlow& flow, const std::vector<Range>& rows) {
    std::map<size_t, size_t> windows;
    for (const RowFlow::Edge& edge : flow.edges()) {
      const int64_t start = rows[edge.reader].begin;
      const int64_t kept =
          flow.needed(edge, {start, std::min(rows[edge.reader].end, start + flow.plan(edge.reader).strip_rows)})
              .size() +
          flow.plan(edge.writer).strip_rows - 1;
      const View& image = flow.output(edge.writer);
      windows[image.buffer] = std::max(
          windows[image.buffer], std::min(kept, rows[edge.writer].size()) * image.strides[2] * size_of(image.type));
    }
    double bytes = 0;
    for (const auto& [buffer, size] : windows) bytes += static_cast<double>(size);
    for (size_t step = 0; step < flow.size(); ++step) bytes += flow.plan(step).working_bytes;
    return bytes;
  }

  const Schedule& schedule_;
  std::span<const std::optional<RowPlan>> rows_;
  int64_t threads_;
  double cache_;
  std::vector<Uses> uses_;
};

}  // namespace

RowFlow::RowFlow(std::span<const Step> steps, std::span<const std::optional<RowPlan>> rows, size_t first_step)
    : steps_(steps), rows_(rows) {
  for (size_t reader = 0; reader < steps.size(); ++reader) {
    for (const size_t predecessor : steps[reader].predecessors) {
      for (size_t operand = 0; predecessor >= first_step && operand < steps[reader].reads.size(); ++operand) {
        const size_t writer = predecessor - first_step;
        if (steps[reader].reads[operand].buffer == output(writer).buffer) edges_.push_back({writer, reader, operand});
      }
    }
  }
}

Range RowFlow::needed(const Edge& edge, Range rows) const {
  if (edge.operand > 0 || rows.size() == 0) return rows;
  const WindowAxis& window = plan(edge.reader).window;
  const auto inside = [&](int64_t row) { return std::clamp<int64_t>(row, 0, height_of(output(edge.writer))); };
  return {inside(window.source(rows.begin, 0)), inside(window.source(rows.end - 1, window.size - 1) + 1)};
}

std::vector<Range> RowFlow::rows_for(int64_t band, int64_t bands) const {
  std::vector<Range> rows(size());
  rows.back() = Range{0, height_of(output(size() - 1))}.piece(band, bands);
  for (const Edge& edge : std::views::reverse(edges_)) {
    const Range wanted = needed(edge, rows[edge.reader]);
    Range& own = rows[edge.writer];
    if (wanted.size() == 0) continue;
    own = own.size() == 0 ? wanted : Range{std::min(own.begin, wanted.begin), std::max(own.end, wanted.end)};
  }
  return rows;
}

std::vector<Chain> find_chains(const Schedule& schedule, std::span<const std::optional<RowPlan>> rows,
                               const Machine& machine) {
  return ChainFinder(schedule, rows, machine).run();
}

void merge_steps(Schedule& schedule, std::span<const Chain> chains) {
  std::vector<Step> merged;
  std::vector<size_t> merged_into;
  for (const Chain& chain : chains) {
    const std::span steps = std::span(schedule.steps).subspan(chain.first, chain.count);
    Step whole = steps.front();
    for (const Step& step : steps.subspan(1)) {
      schedule.buffers[whole.writes[0].buffer].bytes = 0;
      whole.writes = step.writes;
      whole.flops += step.flops;
      whole.int8_flops += step.int8_flops;
      whole.instruction_flops += step.instruction_flops;
      whole.streamed_bytes += step.streamed_bytes;
      whole.reads.insert(whole.reads.end(), step.reads.begin(), step.reads.end());
      whole.predecessors.insert(whole.predecessors.end(), step.predecessors.begin(), step.predecessors.end());
    }
    if (chain.count > 1) {
      whole.name += " to " + steps.back().name;
      whole.kernel = std::to_string(chain.count) + " layers in strips, " + std::to_string(chain.bands) + " bands";
      std::erase_if(whole.reads, [&](const View& view) { return schedule.buffers[view.buffer].bytes == 0; });
    }
    std::erase_if(whole.predecessors, [&](size_t step) { return step >= chain.first; });
    for (size_t& step : whole.predecessors) step = merged_into[step];
    std::sort(whole.predecessors.begin(), whole.predecessors.end());
    whole.predecessors.erase(std::unique(whole.predecessors.begin(), whole.predecessors.end()),
                             whole.predecessors.end());
    merged_into.resize(chain.first + chain.count, merged.size());
    merged.push_back(std::move(whole));
  }
  schedule.steps = std::move(merged);
}

}  // namespace tercel::cpu
