#include "backends/cuda/forward_stores.hpp"

#include <algorithm>
#include <optional>

#include "backends/cuda/kernels/conv.hpp"
#include "ops/conv.hpp"
#include "ops/resize.hpp"
#include "ops/views.hpp"

namespace tercel::cuda {
namespace {

struct Store {
  View view;
  int first_channel = 0;
};

/// If `view` is a range of channels of the same pixels as `image`, where it starts among the image's own.
std::optional<int64_t> channel_offset(const View& view, const View& image) {
  if (view.buffer != image.buffer || view.shape.size() != 4) return std::nullopt;
  Strided moved = image;
  moved.shape[1] = view.shape[1];
  moved.offset = view.offset;
  const int64_t offset = view.offset - image.offset;
  const bool within_pixel =
      std::max(offset + view.shape[1], image.shape[1]) - std::min<int64_t>(offset, 0) <= image.pitch();
  return within_pixel && view.addresses_like(moved) ? std::optional(offset) : std::nullopt;
}

bool repeats_pixels(const Step& step) {
  const auto* resize = step.as<Resize>();
  if (resize == nullptr) return step.is_copy();
  const int64_t factor = resize->rows.repeats(step.reads[0].shape[2]);
  return (factor == 1 || factor == 2) && factor == resize->columns.repeats(step.reads[0].shape[3]);
}

/// The store that would do the work of `reader`.
std::optional<Store> as_store(const Step& reader, const View& result) {
  if (!repeats_pixels(reader)) return std::nullopt;
  const auto offset = channel_offset(reader.reads[0], result);
  if (!offset || *offset < 0 || *offset % kRun != 0 || *offset + reader.reads[0].shape[1] > result.shape[1]) {
    return std::nullopt;
  }
  return Store{reader.writes[0], static_cast<int>(*offset)};
}

/// The channels of `result` that some of the readers need.
std::optional<Store> part_read(const View& result, const std::vector<const Step*>& readers) {
  const int64_t channels = result.shape[1];
  int64_t first = channels;
  int64_t end = 0;
  for (const Step* reader : readers) {
    for (const View& view : reader->reads) {
      if (view.buffer != result.buffer) continue;
      const auto offset = channel_offset(view, result);
      if (!offset) return Store{result};
      first = std::clamp<int64_t>(*offset, 0, first) / kRun * kRun;
      end = std::clamp(*offset + view.shape[1], end, channels);
    }
  }
  if (first >= end) return std::nullopt;
  const Strided part = Slice::along(result.shape, 1, first, end - first).view(result);
  return Store{{part, result.buffer, result.type}, static_cast<int>(first)};
}

/// Returns the convolution's stores by rising channel, and notes in `done_by` the steps that it takes over.
std::vector<Store> take_over(const Schedule& schedule, size_t conv, const std::vector<size_t>& readers,
                             std::vector<size_t>& done_by) {
  const View& result = schedule.steps[conv].writes[0];
  std::vector<Store> stores;
  std::vector<const Step*> others;
  for (const size_t reader : readers) {
    const auto store = as_store(schedule.steps[reader], result);
    if (store && stores.size() + 1 < kMaxDestinations) {
      stores.push_back(*store);
      done_by[reader] = conv;
    } else {
      others.push_back(&schedule.steps[reader]);
    }
  }
  const bool needed_whole = stores.empty() || schedule.buffers[result.buffer].kind == Buffer::Kind::Output;
  if (const auto own = needed_whole ? Store{result} : part_read(result, others)) stores.push_back(*own);
  std::ranges::stable_sort(stores, {}, &Store::first_channel);
  return stores;
}

}  // namespace

std::vector<std::vector<int>> forward_stores(Schedule& schedule) {
  const size_t count = schedule.steps.size();
  std::vector<std::vector<size_t>> readers(count);
  for (size_t i = 0; i < count; ++i) {
    for (const size_t predecessor : schedule.steps[i].predecessors) readers[predecessor].push_back(i);
  }

  std::vector<size_t> done_by = all_axes(count);
  std::vector<size_t> new_number(count);
  std::vector<Step> steps;
  std::vector<std::vector<int>> first_channels;
  for (size_t i = 0; i < count; ++i) {
    new_number[i] = done_by[i] == i ? steps.size() : new_number[done_by[i]];
    if (done_by[i] != i) continue;
    Step& step = steps.emplace_back(schedule.steps[i]);
    for (size_t& predecessor : step.predecessors) predecessor = new_number[predecessor];
    std::ranges::sort(step.predecessors);
    step.predecessors.erase(std::ranges::unique(step.predecessors).begin(), step.predecessors.end());

    std::vector<int>& channels = first_channels.emplace_back();
    if (step.as<FusedConv>() == nullptr) continue;
    step.writes.clear();
    for (const Store& store : take_over(schedule, i, readers[i], done_by)) {
      step.writes.push_back(store.view);
      channels.push_back(store.first_channel);
    }
  }
  schedule.steps = std::move(steps);
  return first_channels;
}

}  // namespace tercel::cuda
