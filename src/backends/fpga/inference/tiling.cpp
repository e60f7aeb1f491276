#include "backends/fpga/inference/tiling.hpp"

#include <algorithm>
#include <cmath>

#include "backends/fpga/inference/formats.hpp"
#include "backends/fpga/shell/ddr.hpp"
#include "base/host_device.hpp"

namespace tercel::fpga {
namespace {

/// Keeps every coordinate within a tile, the padding and a last run's surplus included, from wrapping round.
constexpr int64_t kLongestSpan = 1 << 14;
constexpr int64_t kLongestStep = 256;

/// The input pixels that `count` results along an axis read.
int64_t span(const WindowAxis& axis, int64_t count) { return (count - 1) * axis.stride + axis.reach(); }

int64_t input_pixels(const Job& job, int64_t rows, int64_t columns) {
  return std::min(span(job.window[0], rows), job.input.rows) *
         std::min(span(job.window[1], columns), job.input.columns);
}

/// With the padding pixel.
int64_t input_bytes(const Job& job, const Geometry& core, int64_t rows, int64_t columns) {
  return (input_pixels(job, rows, columns) + 1) * job.words(core) * core.side;
}

/// Lengths that cut an axis into equal parts, or into whole runs.
std::vector<int64_t> lengths_along(const WindowAxis& axis, int64_t size, int64_t most) {
  std::vector<int64_t> lengths;
  for (int64_t length = 1; length <= std::min(size, most) && span(axis, length) <= kLongestSpan; ++length) {
    if (length == ceil_div(size, ceil_div(size, length)) || length % 4 == 0) lengths.push_back(length);
  }
  return lengths;
}

/// The mean number of runs in a tile, given that those at the edges are smaller.
double mean_runs(const Image& output, const Tiling& tile, int64_t side) {
  int64_t runs = 0;
  for (const auto& [rows, down] :
       {std::pair(tile.rows, output.rows / tile.rows), std::pair(output.rows % tile.rows, int64_t{1})}) {
    runs += down * (output.columns / tile.columns * ceil_div(rows * tile.columns, side) +
                    ceil_div(rows * (output.columns % tile.columns), side));
  }
  return static_cast<double>(runs) /
         static_cast<double>(ceil_div(output.rows, tile.rows) * ceil_div(output.columns, tile.columns));
}

/// While one computation runs, the last one's results are stored and the next one's operands loaded, if there is room
/// for both's.
double estimate(const Job& job, const Machine& machine, const Tiling& tile) {
  const auto real = [](int64_t number) { return static_cast<double>(number); };
  const double tiles = real(ceil_div(job.output.rows, tile.rows) * ceil_div(job.output.columns, tile.columns));
  const double chunks = real(ceil_div(job.filters, tile.filters));
  const double fullness = real(job.output.rows * job.output.columns) / (tiles * real(tile.rows * tile.columns));
  const auto moving = [&](int64_t pixels, int64_t bytes, const Image& image) {
    const auto count = static_cast<int64_t>(real(pixels) * fullness);
    return machine.transfer_cycles(count * ceil_div(bytes, machine.beat_bytes), bytes == image.pitch ? 1 : count);
  };
  const double input = moving(input_pixels(job, tile.rows, tile.columns), job.channels, job.input);
  const double results =
      moving(tile.rows * tile.columns, std::min(tile.filters, job.filters) * job.result_bytes, job.output) *
      (job.residual ? 2 : 1);
  const int64_t chunk_bytes = tile.filters * job.weight_bytes(machine);
  const double weights = machine.transfer_cycles(chunk_bytes / machine.beat_bytes, 1);

  const double idle = machine.compute_cycles(0, job.passes(machine), job.filters, job.result_bytes);
  const double per_run = machine.compute_cycles(1, job.passes(machine), job.filters, job.result_bytes) - idle;
  const double compute = idle + per_run * mean_runs(job.output, tile, machine.side) / chunks;

  const bool inputs_overlap = 2 * input_bytes(job, machine, tile.rows, tile.columns) <= machine.input_bytes;
  const bool weights_overlap = 2 * chunk_bytes <= machine.weight_bytes;
  const auto task = [&](bool new_input, bool new_weights) {
    std::array<double, 2> loads{};  // After the computation, and beside it.
    loads[inputs_overlap ? 1 : 0] += new_input ? input : 0;
    loads[weights_overlap ? 1 : 0] += new_weights ? weights : 0;
    return std::max(compute, results + loads[1] + machine.transfer_cycles(0, 0)) + loads[0];
  };
  // The first loads and the last store overlap with other layers only in part.
  const double ends = (input + weights + results + std::min(compute, input + results)) / 2;
  if (tile.filters_outermost) return ends + chunks * (task(tiles > 1, true) + (tiles - 1) * task(true, false));
  const bool weights_stay = chunks * real(chunk_bytes) <= real(machine.weight_bytes);
  const auto tile_cycles = [&](bool new_weights) {
    return task(true, new_weights) + (chunks - 1) * task(false, new_weights);
  };
  return ends + tile_cycles(true) + (tiles - 1) * tile_cycles(!weights_stay);
}

/// The part of a job that makes the result columns from `first` to before `end`.
Job columns_of(Job job, int64_t first, int64_t end) {
  job.window[1].pad_before -= first * job.window[1].stride;
  job.output.address = job.output.at(0, first);
  job.output.columns = end - first;
  if (job.residual) job.residual->address = job.residual->at(0, first);
  return job;
}

}  // namespace

double Machine::transfer_cycles(int64_t beats, int64_t pieces) const {
  constexpr double kDecoding = 8;
  const double beat_cycles = std::max(1.0, static_cast<double>(beat_bytes) / bytes_per_cycle);
  const double fetch = latency + kDecoding + sizeof(Descriptor) / static_cast<double>(beat_bytes) * beat_cycles;
  if (beats == 0) return fetch;
  return fetch + latency +
         std::max(static_cast<double>(beats) * beat_cycles,
                  static_cast<double>(pieces) * (latency + kDecoding / 2) / kOpenBursts);
}

double Machine::compute_cycles(int64_t runs, int64_t passes, int64_t filters, int64_t result_bytes) const {
  constexpr int64_t kStages = 24;
  const auto units = [&](int64_t count) { return ceil_div(count * result_bytes, lanes); };
  const int64_t rest = filters % side;
  const int64_t turns = filters / side * std::max(passes, units(side)) + (rest > 0 ? std::max(passes, units(rest)) : 0);
  return static_cast<double>((runs * turns + units(std::min(filters, side))) * side + kStages);
}

int64_t Job::words(const Geometry& core) const { return ceil_div(channels, core.side); }

bool Job::fits(const Geometry& core) const {
  const auto is_modest = [](const WindowAxis& axis) {
    return axis.stride <= kLongestStep && std::max({axis.reach(), axis.pad_before, axis.pad_after}) <= kLongestSpan;
  };
  return std::ranges::all_of(window, is_modest) && input_bytes(*this, core, 1, 1) <= core.input_bytes &&
         passes(core) * core.side * core.side <= core.weight_bytes;
}

std::vector<Job> fold_narrow_pixels(const Job& job, const Geometry& core) {
  const WindowAxis& x = job.window[1];
  const int64_t first = ceil_div(std::max<int64_t>(x.pad_before, 0), x.stride);
  const int64_t end = std::min(job.output.columns, (job.input.columns + x.pad_before - x.size + x.stride) / x.stride);
  // Each pixel is then loaded several times, so the passes have to halve.
  const bool pays = 2 * ceil_div(x.size * job.channels, core.side) <= x.size * job.words(core);
  if (!pays || job.maximum || job.input.pitch != job.channels || x.dilation != 1 || end <= first) return {job};

  std::vector parts{columns_of(job, first, end)};
  Job& middle = parts.front();
  middle.window[1] = {};
  middle.folded_taps = x.size;
  middle.channels *= x.size;
  middle.input.address = job.input.at(0, x.source(first, 0));
  middle.input.columns = end - first;
  middle.input.pitch *= x.stride;
  if (first > 0) parts.push_back(columns_of(job, 0, first));
  if (end < job.output.columns) parts.push_back(columns_of(job, end, job.output.columns));
  return parts;
}

Tiling choose_tiling(const Job& job, const Machine& machine) {
  Tiling best;
  double fewest = HUGE_VAL;
  const int64_t most_filters = std::min({round_up(job.filters, machine.side), machine.filter_records / 2,
                                         machine.weight_bytes / job.weight_bytes(machine)});
  for (int64_t filters = machine.side; filters <= most_filters; filters += machine.side) {
    const int64_t pitch = round_up(std::min(filters, job.filters) * job.result_bytes, machine.beat_bytes);
    const int64_t most_pixels = machine.bank_bytes / pitch / machine.side * machine.side;
    for (const int64_t columns : lengths_along(job.window[1], job.output.columns, most_pixels)) {
      for (const int64_t rows : lengths_along(job.window[0], job.output.rows, most_pixels / columns)) {
        if (input_bytes(job, machine, rows, columns) > machine.input_bytes) break;
        for (const bool filters_outermost : {false, true}) {
          const Tiling tile{rows, columns, filters, filters_outermost};
          if (const double cycles = estimate(job, machine, tile); cycles < fewest) best = tile, fewest = cycles;
        }
      }
    }
  }
  return best;
}

}  // namespace tercel::fpga
