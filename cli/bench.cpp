#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "command.hpp"
#include "compilation.hpp"
#include "model_options.hpp"
#include "output.hpp"
#include "timing.hpp"
#include "workload.hpp"

namespace tercel::cli {
namespace {

struct Measurements {
  double first_result = 0;
  Times runs;
  std::vector<Timing> in_stages;
  std::vector<Timing> in_steps;  ///< Where asked for.
};

/// The median of each part, over runs that were timed in parts.
template <typename Parts>
Times median_parts(std::span<const Timing> runs, Parts Timing::* member) {
  std::vector<Times> parts((runs.front().*member).size());
  for (const Timing& run : runs) {
    for (auto [times, time] : std::views::zip(parts, run.*member)) times.push_back(time);
  }
  Times medians(parts.size());
  std::ranges::transform(parts, medians.begin(), [](const Times& times) { return percentile(times, 0.5); });
  return medians;
}

report::Table describe_stages(std::span<const Timing> runs) {
  const Times medians = median_parts(runs, &Timing::stage_ms);
  report::Table table{.name = "stages", .columns = {"stage", "median_ms"}, .form = report::Table::Form::Pairs};
  for (size_t stage = 0; stage < kStageCount; ++stage) {
    table.rows.push_back({std::string(name_of(static_cast<Stage>(stage))), medians[stage]});
  }
  return table;
}

std::optional<Peaks> peaks_for(const Report::Partition& partition, const Backends& backends) {
  double footprint = 0;
  for (const Step& step : partition.schedule.steps) footprint += step.streamed_bytes;
  const auto backend = std::ranges::find(backends, partition.device, &Backend::name);
  return (*backend)->measure_peaks(static_cast<size_t>(footprint));
}

report::Table describe_layers(const Report& compiled, const Backends& backends, std::span<const Timing> runs) {
  const Times medians = median_parts(runs, &Timing::step_ms);
  report::Table table{
      "layers", {"name", "operator", "device", "kernel", "shape", "median_ms", "gflop_per_s", "floor_ms", "bound"}};
  for (const Report::Partition& partition : compiled.partitions) {
    const std::optional<Peaks> peaks = peaks_for(partition, backends);
    for (const Step& step : partition.schedule.steps) {
      const double arithmetic = peaks ? step.instruction_flops / peaks->flops_per_ms : NAN;
      const double memory = peaks ? step.streamed_bytes / peaks->bytes_per_ms : NAN;
      const double time = medians.at(table.rows.size());
      table.rows.push_back({step.name, operator_of(step), partition.device, step.kernel, shape_of(step), time,
                            step.flops > 0 && time > 0 ? static_cast<double>(step.flops) / time / 1e6 : NAN,
                            std::max(arithmetic, memory),
                            arithmetic > memory ? "arithmetic"
                            : memory > 0        ? "memory"
                                                : ""});
    }
  }
  return table;
}

class Bench final : public Command {
 public:
  Usage usage() override {
    return {"bench", "Time a model, one frame at a time",
            "  tercel bench yolox_s.onnx --layers\n"
            "  tercel bench yolov4.cfg --image street.jpg --device cuda --precision half",
            model_.around(workload_.after(
                {{"--layers", &layers_, "Also time each layer"},
                 {"--runs", &runs_, "How many runs to time; by default as many as fit --seconds, and 5 or more", "N"},
                 {"--seconds", &seconds_, "How long to time for", "S"},
                 {"--warmup", &warmup_, "Runs before the timing, the first of which compiles", "N", false, {}, 1}}))};
  }

  void run() override {
    const Clock::time_point start = Clock::now();
    const LoadedModel model = model_.load();
    Workload work = workload_.prepare(model);
    const std::optional<Coprocessor> core = coprocessor_of(model.engine);
    const Measurements measured = core && core->simulated ? simulate(work, start) : measure(work, start);
    const Times& times = measured.runs;
    report::Document document{.title = model_.path(),
                              .figures = {{"median_ms", percentile(times, 0.5)},
                                          {"p99_ms", percentile(times, 0.99)},
                                          {"min_ms", percentile(times, 0)},
                                          {"max_ms", percentile(times, 1)},
                                          {"runs", std::ssize(times)},
                                          {"first_result_ms", measured.first_result}}};
    const Report compiled = layers_ || core ? report_of(model, workload_) : Report();
    report::Table* layers = nullptr;
    if (layers_) {
      layers =
          &document.tables.emplace_back(describe_layers(compiled, work.program->target().backends, measured.in_steps));
    }
    if (core) add_cycles(*core, compiled, (layers_ ? measured.in_steps : measured.in_stages).back(), document, layers);
    document.tables.push_back(describe_stages(measured.in_stages));
    print(document, json);
  }

 private:
  [[nodiscard]] Measurements measure(Workload& work, Clock::time_point start) const {
    work.run();
    Measurements measured{.first_result = milliseconds_since(start)};
    for (int run = 1; run < warmup_; ++run) work.run();
    measured.runs = time_runs(work);

    // Timing the parts disturbs the whole, so it has runs of its own. One context's threads are enough at a time.
    work.run = nullptr;
    constexpr size_t kMostPartRuns = 101;
    const size_t part_runs = std::min(measured.runs.size() / 3 + 1, kMostPartRuns);
    Runner runner(work.program);
    runner.run(work.inputs, work.frame);
    for (size_t run = 0; run < part_runs && layers_; ++run) {
      measured.in_steps.push_back(runner.time(work.inputs, work.frame, true));
    }
    for (size_t run = 0; run < part_runs; ++run) measured.in_stages.push_back(runner.time(work.inputs, work.frame));
    return measured;
  }

  /// A simulator is slow and repeats its cycles, so one run gives all the figures.
  [[nodiscard]] Measurements simulate(const Workload& work, Clock::time_point start) const {
    Measurements measured;
    Runner runner(work.program);
    for (int run = 0; run < std::max(runs_, 1); ++run) {
      const Timing& timing = measured.in_steps.emplace_back(runner.time(work.inputs, work.frame, true));
      measured.runs.push_back(std::reduce(timing.stage_ms.begin(), timing.stage_ms.end()));
      if (run == 0) measured.first_result = milliseconds_since(start);
    }
    measured.in_stages = measured.in_steps;
    return measured;
  }

  [[nodiscard]] Times time_runs(const Workload& work) const {
    constexpr size_t kFewestRuns = 5;
    Times times;
    Progress progress("runs", runs_);
    const Clock::time_point start = Clock::now();
    while (runs_ > 0 ? std::ssize(times) < runs_
                     : times.size() < kFewestRuns || milliseconds_since(start) < seconds_ * 1e3) {
      const Clock::time_point before = Clock::now();
      work.run();
      times.push_back(milliseconds_since(before));
      progress.advance();
    }
    return times;
  }

  ModelOptions model_;
  WorkloadOptions workload_;
  bool layers_ = false;
  int runs_ = 0;
  double seconds_ = 2;
  int warmup_ = 3;
};

}  // namespace

std::unique_ptr<Command> bench_command() { return std::make_unique<Bench>(); }

}  // namespace tercel::cli
