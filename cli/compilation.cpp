#include "compilation.hpp"

#include <cmath>

#include "engine/engine_state.hpp"

namespace tercel::cli {
namespace {

constexpr std::string_view kTwin = "fpga-model";

Report run_for_report(const Workload& work) { return Runner(work.program).report(work.inputs, work.frame); }

}  // namespace

std::optional<Coprocessor> coprocessor_of(const Engine& engine) {
  return engine.state().network()->target().backends.front()->coprocessor();
}

Report report_of(const LoadedModel& model, const WorkloadOptions& workload) {
  const std::optional<Coprocessor> core = coprocessor_of(model.engine);
  if (!core || !core->simulated) return run_for_report(workload.prepare(model));

  BuildOptions options = model.engine.state().options();
  const std::string simulator = std::exchange(options.device, kTwin);
  options.settings.erase("fpga.mishap");
  const Engine twin = make_engine(model.engine.state().model(), options);
  Report report = run_for_report(workload.prepare({twin, twin, model.path}));
  for (Report::Partition& partition : report.partitions) {
    if (partition.device == kTwin) partition.device = simulator;
  }
  return report;
}

void add_cycles(const Coprocessor& core, const Report& compiled, const Timing& counted, report::Document& document,
                report::Table* steps) {
  const bool estimates = counted.cycles == 0;
  const auto utilisation = [&](int64_t flops, int64_t cycles) {
    return static_cast<double>(flops) / static_cast<double>(2 * core.multipliers * cycles);
  };
  const std::string cycles_name = estimates ? "estimated_cycles" : "cycles";
  if (steps != nullptr)
    steps->columns.append_range(std::array<std::string, 3>{cycles_name, "utilisation", "moved_bytes"});

  Step total;
  size_t row = 0;
  for (const Report::Partition& partition : compiled.partitions) {
    const bool is_int8 = std::ranges::any_of(partition.schedule.steps, &Step::int8_flops);
    for (const Step& step : partition.schedule.steps) {
      std::array<report::Cell, 3> cells{NAN, NAN, NAN};
      if (step.estimated_cycles > 0) {
        // The int8 core's multipliers serve only its convolutions.
        const int64_t flops = is_int8 ? step.int8_flops : step.flops;
        total.flops += flops;
        total.estimated_cycles += step.estimated_cycles;
        total.moved_bytes += step.moved_bytes;
        const int64_t cycles = estimates || steps == nullptr ? step.estimated_cycles : counted.step_cycles.at(row);
        cells = {cycles, utilisation(flops, cycles), step.moved_bytes};
      }
      if (steps != nullptr) steps->rows.at(row++).append_range(cells);
    }
  }
  const int64_t cycles = estimates ? total.estimated_cycles : counted.cycles;
  document.figures.insert(document.figures.end(), {{cycles_name, cycles},
                                                   {"assumed_mhz", core.clock_mhz},
                                                   {"core_ms", static_cast<double>(cycles) / core.clock_mhz / 1e3},
                                                   {"utilisation", utilisation(total.flops, cycles)},
                                                   {"moved_bytes", total.moved_bytes}});
}

}  // namespace tercel::cli
