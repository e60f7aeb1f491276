#include "backends/cuda/plan.hpp"

#include <algorithm>
#include <bitset>

#include "backends/cuda/executor.hpp"
#include "backends/cuda/forward_stores.hpp"
#include "backends/cuda/tuner.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/log.hpp"
#include "ops/conv.hpp"
#include "ops/custom.hpp"
#include "runtime/memory_planner.hpp"

namespace tercel::cuda {
namespace {

/// Drops the edges that others imply, such as a residual's, so that a chain of layers reaches the driver as a chain.
/// Edges longer than kReach stay, which is harmless and bounds the memory.
void drop_implied_edges(std::vector<LaunchGraph::Node>& nodes) {
  constexpr size_t kReach = 1024;
  std::vector<std::bitset<kReach>> ancestors(nodes.size());  // Bit d of a node stands for the one d places before it.
  for (size_t i = 0; i < nodes.size(); ++i) {
    std::vector<size_t>& after = nodes[i].after;
    for (const size_t before : after) ancestors[i] |= ancestors[before] << (i - before);
    std::erase_if(after, [&](size_t before) { return i - before < kReach && ancestors[i][i - before]; });
    for (const size_t before : after) ancestors[i] |= std::bitset<kReach>(1) << (i - before);
  }
}

bool writes_weights_of(const Step& writer, const Step& conv) {
  return std::ranges::any_of(writer.writes, [&](const View& view) {
    return view.buffer == conv.reads[1].buffer || view.buffer == conv.reads[2].buffer;
  });
}

void check_addressable(const Schedule& schedule, const Step& step) {
  for (const auto* views : {&step.reads, &step.writes}) {
    for (const View& view : *views) {
      require(schedule.buffers[view.buffer].bytes / size_of(view.type) <= limits::kTensorElements / 2,
              "a tensor of {} is too large for the device cuda, whose limit is 2^30 elements with padding",
              tercel::to_string(view.shape));
    }
  }
}

}  // namespace

CudaPlan::CudaPlan(Schedule schedule, const Target& target) : target_(target), schedule_(std::move(schedule)) {
  const std::vector<std::vector<int>> first_channels = forward_stores(schedule_);
  for (Step& step : schedule_.steps) {
    within(step.name, [&] { check_addressable(schedule_, step); });
    if (!step.is_copy()) step.scratch_bytes = find_binding(*step.op)->scratch_bytes(step);
  }
  plan_memory(schedule_, {.alignment = kBufferAlignment, .concurrent = true});

  const Stream stream;
  upload_constants(stream);
  const Workspace trial = make_workspace();
  trial.fill(stream);
  std::vector<Launch> previous;
  Shortlists shortlists;
  recipes_.resize(schedule_.steps.size());
  step_memory_.resize(schedule_.steps.size());
  const auto bind_step = [&](size_t i) {
    Step& step = schedule_.steps[i];
    step_memory_[i].clear();
    const Binder binder{target,   schedule_,         stream,          {trial, step, trial.overflow_flag(i)},
                        previous, first_channels[i], step_memory_[i], shortlists};
    const auto bind = step.is_copy() ? bind_copy : find_binding(*step.op)->bind;
    recipes_[i] = within(step.name, [&] { return bind(step, binder); });
  };
  // The other stages need a frame, and a user's operator may need real inputs.
  const auto is_custom = [](const Step& step) { return step.as<Custom>() != nullptr; };
  for (size_t i = 0; i < schedule_.steps.size(); ++i) {
    bind_step(i);
    const Step& step = schedule_.steps[i];
    previous = step.stage == Stage::Network && !is_custom(step) ? launches(i, trial) : std::vector<Launch>();
  }
  if (!shortlists.empty() && std::ranges::none_of(schedule_.steps, is_custom))
    refine(Shortlists(shortlists), bind_step, trial, stream);
  stream.wait();
  for (Buffer& buffer : schedule_.buffers) buffer.constant = {};
}

void CudaPlan::refine(const Shortlists& shortlists, const std::function<void(size_t step)>& bind,
                      const Workspace& trial, const Stream& stream) {
  constexpr int kRuns = 10;
  constexpr float kNoise = 0.3F;  // Microseconds.
  const auto time = [&] { return least_microseconds(graph(trial, Stage::Network), stream, kRuns); };
  for (const auto& entry : shortlists) {
    const auto choose = [&](const std::string& choice) {
      target_.options.hints->set(entry.first, choice);
      for (const Step* step : entry.second.steps) bind(step - schedule_.steps.data());
    };
    const std::vector<std::string>& choices = entry.second.choices;
    if (choices.size() == 1) continue;
    const std::string* best = choices.data();
    float least = time();
    for (const std::string& choice : std::span(choices).subspan(1)) {
      choose(choice);
      if (const float taken = time(); taken < least - kNoise) best = &choice, least = taken;
    }
    choose(*best);
    log::debug("{}: with {}, the network takes {:.1f} us", entry.first, *best, least);
  }
}

void CudaPlan::upload_constants(const Stream& stream) {
  for (const Buffer& buffer : schedule_.buffers) {
    constants_.push_back(nullptr);
    if (buffer.kind != Buffer::Kind::Constant) continue;
    std::byte* memory = owned_.emplace_back(allocate_on_device(buffer.bytes)).get();
    stream.copy(memory, buffer.constant.data(), buffer.bytes);
    constants_.back() = memory;
  }
}

std::unique_ptr<Executor> CudaPlan::instantiate(Lane& lane) const {
  return make_executor(*this, static_cast<CudaLane&>(lane));
}

std::vector<Launch> CudaPlan::launches(size_t step, const Workspace& workspace) const {
  return recipes_[step]({workspace, schedule_.steps[step], workspace.overflow_flag(step)});
}

LaunchGraph CudaPlan::graph(const Workspace& workspace, std::optional<Stage> stage) const {
  std::vector<LaunchGraph::Node> nodes;
  std::vector<std::optional<size_t>> last_nodes(schedule_.steps.size());
  for (size_t i = 0; i < schedule_.steps.size(); ++i) {
    if (stage && schedule_.steps[i].stage != *stage) continue;
    const Step& step = schedule_.steps[i];
    // Weights that change are packed as soon as they are known, beside the layers before.
    const bool packs = step.as<FusedConv>() != nullptr && step.as<FusedConv>()->variable;
    std::vector<size_t> after;
    std::vector<size_t> after_packing;
    for (const size_t predecessor : step.predecessors) {
      if (!last_nodes[predecessor]) continue;
      (packs && !writes_weights_of(schedule_.steps[predecessor], step) ? after_packing : after)
          .push_back(*last_nodes[predecessor]);
    }
    for (Launch& launch : launches(i, workspace)) {
      nodes.push_back({std::move(launch), after});
      after = {nodes.size() - 1};
    }
    std::ranges::copy(after_packing, std::back_inserter(nodes.back().after));
    last_nodes[i] = nodes.size() - 1;
  }
  drop_implied_edges(nodes);
  return {nodes, device()};
}

}  // namespace tercel::cuda
