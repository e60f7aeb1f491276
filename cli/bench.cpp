#include <algorithm>
#include <cmath>

#include "command.hpp"
#include "model_options.hpp"
#include "output.hpp"
#include "timing.hpp"
#include "workload.hpp"

namespace tercel::cli {
namespace {

/// The median of each part, over runs that are timed in parts.
Times median_parts(size_t runs, const std::function<Times()>& time_parts) {
  std::vector<Times> parts;
  for (size_t run = 0; run < runs; ++run) {
    const Times times = time_parts();
    parts.resize(times.size());
    for (size_t part = 0; part < times.size(); ++part) parts[part].push_back(times[part]);
  }
  Times medians(parts.size());
  std::ranges::transform(parts, medians.begin(), [](const Times& times) { return percentile(times, 0.5); });
  return medians;
}

report::Table time_stages(Runner& runner, const Workload& work, size_t runs) {
  const Times medians = median_parts(runs, [&] {
    const Timing timing = runner.time(work.inputs, work.frame);
    return Times(timing.stage_ms.begin(), timing.stage_ms.end());
  });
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

report::Table time_layers(Runner& runner, const Workload& work, size_t runs) {
  const Times medians = median_parts(runs, [&] { return runner.time(work.inputs, work.frame, true).step_ms; });
  report::Table table{
      "layers", {"name", "operator", "device", "kernel", "shape", "median_ms", "gflop_per_s", "floor_ms", "bound"}};
  for (const Report::Partition& partition : runner.report(work.inputs, work.frame).partitions) {
    const std::optional<Peaks> peaks = peaks_for(partition, work.program->target().backends);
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
    Workload work = workload_.prepare(model_.load());
    work.run();
    const double first_result = milliseconds_since(start);
    for (int run = 1; run < warmup_; ++run) work.run();
    const Times times = time_runs(work);

    // Timing the parts disturbs the whole, so it has runs of its own. One context's threads are enough at a time.
    work.run = nullptr;
    constexpr size_t kMostPartRuns = 101;
    const size_t part_runs = std::min(times.size() / 3 + 1, kMostPartRuns);
    Runner runner(work.program);
    runner.run(work.inputs, work.frame);
    report::Document document{.title = model_.path(),
                              .figures = {{"median_ms", percentile(times, 0.5)},
                                          {"p99_ms", percentile(times, 0.99)},
                                          {"min_ms", percentile(times, 0)},
                                          {"max_ms", percentile(times, 1)},
                                          {"runs", std::ssize(times)},
                                          {"first_result_ms", first_result}}};
    if (layers_) document.tables.push_back(time_layers(runner, work, part_runs));
    document.tables.push_back(time_stages(runner, work, part_runs));
    print(document, json);
  }

 private:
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
