// Runs a chain. The order of the strips, and where their rows lie, is worked out once for each band.

#include <cstring>
#include <map>

#include "backends/cpu/strips/chains.hpp"

namespace tercel::cpu {
namespace {

/// Some rows of one step, after making room for them in the window onto the image that it writes.
struct Strip {
  size_t step = 0;
  Range rows;
  int64_t window_start = 0;  ///< The image's row that is now first in the window.
  Range kept;                ///< The rows of the window, as it was, that move to its start.
};

/// The part of an image that a worker holds.
struct RowWindow {
  int64_t row_bytes = 0;
  int64_t rows = 0;
  int64_t offset = 0;  ///< In the worker's scratch.
};

/// Computes each strip as late as possible: when a reader needs its rows.
class BandPlanner {
 public:
  BandPlanner(const RowFlow& flow, std::vector<Range> rows, std::map<size_t, RowWindow>& windows)
      : flow_(flow), left_(std::move(rows)), windows_(windows) {}

  std::vector<Strip> run() && {
    advance(flow_.size() - 1, left_.back().end);
    return std::move(strips_);
  }

 private:
  void advance(size_t step, int64_t end) {
    Range& left = left_[step];
    while (left.begin < end) {
      const Range rows{left.begin, std::min(left.end, left.begin + flow_.plan(step).strip_rows)};
      for (const RowFlow::Edge& edge : flow_.edges()) {
        const Range needed = edge.reader == step ? flow_.needed(edge, rows) : Range{};
        if (needed.size() > 0) advance(edge.writer, needed.end);
      }
      strips_.push_back(step + 1 < flow_.size() ? make_room(step, rows) : Strip{step, rows});
      left.begin = rows.end;
    }
  }

  Strip make_room(size_t step, Range rows) {
    const View& image = flow_.output(step);
    int64_t start = rows.begin;
    for (const RowFlow::Edge& edge : flow_.edges()) {
      if (flow_.output(edge.writer).buffer != image.buffer) continue;
      for (const Range range : {left_[edge.writer], flow_.needed(edge, left_[edge.reader])}) {
        if (range.size() > 0) start = std::min(start, range.begin);
      }
    }
    Range& held = held_.try_emplace(image.buffer, Range{start, start}).first->second;
    const Range kept = start > held.begin && start < held.end ? Range{start - held.begin, held.size()} : Range{};
    held = {start, std::max(held.end, rows.end)};
    RowWindow& window = windows_[image.buffer];
    window.row_bytes = image.strides[2] * static_cast<int64_t>(size_of(image.type));
    window.rows = std::max(window.rows, held.size());
    return {step, rows, start, kept};
  }

  const RowFlow& flow_;
  std::vector<Range> left_;  ///< The rows that each step has yet to compute.
  std::map<size_t, RowWindow>& windows_;
  std::map<size_t, Range> held_;
  std::vector<Strip> strips_;
};

class ChainLayer final : public Layer {
 public:
  ChainLayer(const RowFlow& flow, int64_t bands, std::vector<std::unique_ptr<Layer>> layers, size_t buffer_count)
      : layers_(std::move(layers)) {
    std::map<size_t, RowWindow> windows;
    for (int64_t band = 0; band < bands; ++band)
      bands_.push_back(BandPlanner(flow, flow.rows_for(band, bands), windows).run());

    // A worker's scratch: what the layers need, then the windows, then its own table of the buffers' addresses.
    for (const auto& layer : layers_) table_offset_ = std::max(table_offset_, layer->scratch_bytes());
    for (auto& [buffer, window] : windows) {
      window.offset = static_cast<int64_t>(round_up(table_offset_, Arena::kAlignment));
      table_offset_ = window.offset + window.rows * window.row_bytes;
    }
    table_offset_ = round_up(table_offset_, Arena::kAlignment);
    table_bytes_ = buffer_count * sizeof(std::byte*);
    for (size_t step = 0; step + 1 < flow.size(); ++step) {
      outputs_.emplace_back(flow.output(step).buffer, windows[flow.output(step).buffer]);
    }
  }

  [[nodiscard]] size_t scratch_bytes() const override { return table_offset_ + table_bytes_; }

  void run(const Call& call) const override {
    call.workers.pool.for_each(static_cast<int>(bands_.size()), [&](int band, int worker) {
      float* const scratch = call.workers.scratch(worker);
      auto* const memory = reinterpret_cast<std::byte*>(scratch);
      const std::span buffers(reinterpret_cast<std::byte**>(memory + table_offset_), call.buffers.size());
      std::copy(call.buffers.begin(), call.buffers.end(), buffers.begin());
      for (const Strip& strip : bands_[band]) {
        if (strip.step < outputs_.size()) {
          const auto& [buffer, window] = outputs_[strip.step];
          std::byte* const start = memory + window.offset;
          std::memmove(start, start + strip.kept.begin * window.row_bytes, strip.kept.size() * window.row_bytes);
          // Where the whole image would start, so that the layers address its rows as they always do.
          buffers[buffer] = start - strip.window_start * window.row_bytes;
        }
        layers_[strip.step]->run_rows({buffers, call.frame, call.workers}, strip.rows, scratch);
      }
    });
  }

 private:
  std::vector<std::unique_ptr<Layer>> layers_;
  std::vector<std::pair<size_t, RowWindow>> outputs_;  ///< The buffer that each layer but the last writes.
  std::vector<std::vector<Strip>> bands_;
  size_t table_offset_ = 0;
  size_t table_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Layer> make_chain_layer(const RowFlow& flow, int64_t bands, std::vector<std::unique_ptr<Layer>> layers,
                                        size_t buffer_count) {
  return std::make_unique<ChainLayer>(flow, bands, std::move(layers), buffer_count);
}

}  // namespace tercel::cpu
