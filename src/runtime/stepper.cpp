#include "runtime/stepper.hpp"

#include <algorithm>

#include "ops/elementwise.hpp"
#include "ops/training.hpp"

namespace tercel {
namespace {

struct Uses {
  std::vector<size_t> readers;
  std::vector<size_t> writers;
};

/// Whether a step that writes the whole of `next` reads no element of `previous` after writing that place.
bool can_overwrite(const Step& step, size_t previous, size_t next) {
  const auto written = std::ranges::find(step.writes, next, &View::buffer);
  const bool elementwise = step.as<Update>() != nullptr || step.as<Binary>() != nullptr;
  return std::ranges::all_of(step.reads, [&](const View& view) {
    return view.buffer != previous || (elementwise && view.shape == written->shape && view.addresses_like(*written));
  });
}

void wait_for(Schedule& schedule, size_t step, const std::vector<size_t>& others) {
  std::vector<size_t>& before = schedule.steps[step].predecessors;
  std::ranges::copy_if(others, std::back_inserter(before), [&](size_t other) { return other != step; });
  std::ranges::sort(before);
  before.erase(std::ranges::unique(before).begin(), before.end());
}

}  // namespace

void carry_state(Schedule& schedule) {
  std::vector<Uses> uses(schedule.buffers.size());
  for (size_t i = 0; i < schedule.steps.size(); ++i) {
    for (const View& view : schedule.steps[i].reads) uses[view.buffer].readers.push_back(i);
    for (const View& view : schedule.steps[i].writes) uses[view.buffer].writers.push_back(i);
  }
  // The scheduler numbers the inputs' buffers first, and then the outputs'.
  for (size_t index = 0; index < schedule.outputs.size(); ++index) {
    const size_t next = schedule.inputs.size() + index;
    const size_t previous = next - schedule.outputs.size();
    schedule.buffers[next].kind = Buffer::Kind::Arena;
    const std::vector<size_t>& readers = uses[previous].readers;
    const std::vector<size_t>& writers = uses[next].writers;
    if (writers.size() == 1 && uses[next].readers.empty() && (readers.empty() || readers.back() <= writers[0]) &&
        can_overwrite(schedule.steps[writers[0]], previous, next)) {
      std::ranges::find(schedule.steps[writers[0]].writes, next, &View::buffer)->buffer = previous;
      wait_for(schedule, writers[0], readers);
      continue;
    }
    const auto& [type, shape] = schedule.outputs[index];
    schedule.steps.push_back({.name = "carry",
                              .reads = {{Strided::row_major(shape), next, type}},
                              .writes = {{Strided::row_major(shape), previous, type}},
                              .predecessors = writers});
    wait_for(schedule, schedule.steps.size() - 1, readers);
  }
  schedule.outputs.clear();
}

}  // namespace tercel
