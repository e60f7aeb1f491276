#include "backends/fpga/inference/assembler.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/fail.hpp"
#include "base/host_device.hpp"

namespace tercel::fpga {
namespace {

/// The on-chip addresses wrap round on purpose; the tiling keeps all other fields in range.
uint16_t field(int64_t value) { return static_cast<uint16_t>(value); }

/// `bytes` of each pixel in a rectangle, from the byte `first` on.
Pieces rectangle(const Image& image, int64_t row, int64_t column, int64_t rows, int64_t columns, int64_t first,
                 int64_t bytes) {
  return {image.at(row, column) + static_cast<uint32_t>(first), bytes, columns, image.pitch, rows, image.row_pitch};
}

/// The part of an axis of the input that some results read.
struct Stretch {
  int64_t first = 0;
  int64_t size = 0;
  int64_t origin = 0;  ///< Of the first window, from `first`.
  bool padded = false;

  Stretch(const WindowAxis& axis, int64_t input_size, int64_t first_result, int64_t results) {
    const int64_t begin = axis.source(first_result, 0);
    const int64_t end = axis.source(first_result + results - 1, axis.size - 1) + 1;
    first = std::clamp<int64_t>(begin, 0, input_size);
    size = std::clamp<int64_t>(end, 0, input_size) - first;
    origin = begin - first;
    padded = size != end - begin;
  }

  /// `step` is the address of the next input pixel along the axis.
  [[nodiscard]] Compute::Axis fields(const WindowAxis& axis, int64_t step) const {
    return {field(axis.size),           field(origin),        field(size),
            field(axis.stride),         field(axis.dilation), field(axis.stride * step),
            field(axis.dilation * step)};
  }
};

}  // namespace

Assembler::Ring::Place Assembler::Ring::place(int64_t key, int64_t bytes, bool reuses) {
  const auto found = std::ranges::find(tenants_, key, &Tenant::key);
  if (reuses && found != tenants_.end() && found->bytes == bytes) {
    in_use_ = *found;
    return {.offset = found->offset, .holds = true};
  }
  const Tenant coming{key, next_ + bytes <= capacity_ ? next_ : 0, bytes};
  const auto is_in_the_way = [&](const Tenant& other) {
    return other.offset < coming.offset + bytes && coming.offset < other.offset + other.bytes;
  };
  std::erase_if(tenants_, is_in_the_way);
  tenants_.push_back(coming);
  next_ = coming.offset + bytes;
  return {.offset = coming.offset, .waits = is_in_the_way(std::exchange(in_use_, coming))};
}

Assembler::Assembler(const Machine& machine, bool reuses)
    : machine_(machine),
      reuses_(reuses),
      inputs_(machine.input_bytes),
      weights_(machine.weight_bytes),
      records_(machine.filter_records * int64_t{sizeof(FilterRecord)}),
      table_(kSegments * machine.beat_bytes) {}

uint32_t Assembler::constant(std::span<const std::byte> bytes) {
  constexpr size_t kSmall = 8192;
  const size_t address = program_.size();
  require(address + bytes.size() < kDataWindow, "the weights exceed the 2 GiB that the FPGA's core can address");
  if (bytes.size() <= kSmall) {
    const auto [known, added] = small_constants_.try_emplace(
        {reinterpret_cast<const char*>(bytes.data()), bytes.size()}, static_cast<uint32_t>(address));
    if (!added) return known->second;
  }
  program_.insert(program_.end(), bytes.begin(), bytes.end());
  program_.resize(round_up(program_.size(), sizeof(Descriptor)));
  return static_cast<uint32_t>(address);
}

void Assembler::begin_step(Step& step, uint32_t stamp) {
  // A step with results yet to be stored ends when they are.
  if (owner_.step != nullptr && !results_) end_step(owner_);
  owner_ = {&step, stamp};
}

void Assembler::end_step(const Owner& owner) {
  transfer({Kind::Store}, {owner.stamp, sizeof(uint32_t)}, Memory::Clock, 0, 0, *owner.step);
  owner.step->estimated_cycles = std::llround(now_ - std::exchange(stamped_, now_));
}

uint32_t Assembler::end_list() {
  store_results(true);
  end_step(std::exchange(owner_, {}));
  list_.push_back(sealed(Header{Kind::End}));
  // Another program may run between two lists.
  for (Ring* ring : {&inputs_, &weights_, &records_, &table_}) ring->forget();
  return constant(std::as_bytes(std::span<const Descriptor>(std::exchange(list_, {}))));
}

void Assembler::compute(const Job& job, const Tiling& tiling) {
  const int64_t across = ceil_div(job.output.columns, tiling.columns);
  const int64_t tiles = ceil_div(job.output.rows, tiling.rows) * across;
  const int64_t chunks = ceil_div(job.filters, tiling.filters);
  for (int64_t i = 0; i < tiles * chunks; ++i) {
    const int64_t tile = tiling.filters_outermost ? i % tiles : i / chunks;
    const int64_t chunk = tiling.filters_outermost ? i / tiles : i % chunks;
    const Corner corner{tile / across * tiling.rows, tile % across * tiling.columns, chunk * tiling.filters};
    compute_tile(job,
                 {std::min(tiling.rows, job.output.rows - corner.row),
                  std::min(tiling.columns, job.output.columns - corner.column),
                  std::min(tiling.filters, job.filters - corner.filter)},
                 corner, input_keys_ + tile);
  }
  input_keys_ += tiles;
}

void Assembler::compute_tile(const Job& job, const Tiling& size, const Corner& corner, int64_t input_key) {
  const int64_t side = machine_.side;
  const int64_t result_bytes = size.filters * job.result_bytes;
  const int64_t pitch = round_up(result_bytes, machine_.beat_bytes);
  Compute fields{.words = field(job.words(machine_)),
                 .columns = field(size.columns),
                 .runs = field(ceil_div(size.rows * size.columns, side)),
                 .units = field(ceil_div(result_bytes, machine_.lanes)),
                 .result_pitch = field(pitch / machine_.lanes)};
  const auto load_per_filter = [&](Ring& ring, Memory memory, uint32_t all, int64_t bytes) {
    return load_constant(ring, memory, all + static_cast<uint32_t>(corner.filter * bytes),
                         round_up(size.filters, side) * bytes);
  };
  constexpr auto kRecordBytes = static_cast<int64_t>(sizeof(FilterRecord));
  fields.weights = field(load_per_filter(weights_, Memory::Weights, job.weights, job.weight_bytes(machine_)) / side);
  fields.filters =
      field(load_per_filter(records_, Memory::Filters, job.records, kRecordBytes) / kRecordBytes / machine_.lanes);
  load_input(job, size, corner, input_key, fields);

  const Memory bank = free_bank();
  const auto results_in = [&](const Image& image) {
    return rectangle(image, corner.row, corner.column, size.rows, size.columns, corner.filter * job.result_bytes,
                     result_bytes);
  };
  if (job.residual) load(results_in(*job.residual), bank, 0, pitch);
  // There is room for one table, so a new one has to wait, and comes last.
  load_constant(table_, Memory::Table, job.table, kSegments * machine_.beat_bytes);

  fields.header = {.kind = Kind::Compute,
                   .maximum = job.maximum,
                   .residual = job.residual.has_value(),
                   .floats = job.result_bytes > 1,
                   .bank = bank == Memory::Bank1};
  list_.push_back(sealed(fields));
  now_ = std::max(now_ + machine_.transfer_cycles(0, 0), computed_);
  computed_ = now_ + machine_.compute_cycles(fields.runs, job.passes(machine_), size.filters, job.result_bytes);
  owner_.step->moved_bytes += sizeof(Descriptor);

  store_results(false);
  results_ = {results_in(job.output), bank, pitch};
  results_owner_ = owner_;
}

int64_t Assembler::load_constant(Ring& ring, Memory memory, uint32_t address, int64_t bytes) {
  const Ring::Place place = ring.place(address, bytes, reuses_ || memory == Memory::Table);
  if (!place.holds) load({address, bytes}, memory, place.offset, 0, place.waits);
  return place.offset;
}

void Assembler::load_input(const Job& job, const Tiling& size, const Corner& corner, int64_t key, Compute& fields) {
  const Stretch y(job.window[0], job.input.rows, corner.row, size.rows);
  const Stretch x(job.window[1], job.input.columns, corner.column, size.columns);
  const int64_t words = job.words(machine_);
  const int64_t pitch = words * machine_.side;
  const int64_t pixels = y.size * x.size;
  const Ring::Place place = inputs_.place(key, (pixels + 1) * pitch, reuses_);
  if (!place.holds && (y.padded || x.padded)) {
    load({job.padding, job.channels}, Memory::Inputs, place.offset, 0, place.waits);
  }
  if (!place.holds && pixels > 0) {
    load(rectangle(job.input, y.first, x.first, y.size, x.size, 0, job.channels), Memory::Inputs, place.offset + pitch,
         pitch, place.waits);
  }
  fields.padding = field(place.offset / machine_.side);
  fields.inputs = field(fields.padding + (1 + y.origin * x.size + x.origin) * words);
  fields.x = x.fields(job.window[1], words);
  fields.y = y.fields(job.window[0], words * x.size);
}

void Assembler::copy(const Pieces& source, std::span<const Pieces> targets) {
  const Memory bank = free_bank();
  const int64_t pitch = round_up(source.bytes, machine_.beat_bytes);
  load(source, bank, 0, pitch);
  store_results(true);
  for (const Pieces& target : targets) transfer({Kind::Store}, target, bank, 0, pitch, *owner_.step);
}

Memory Assembler::free_bank() const {
  return results_ && results_->bank == Memory::Bank0 ? Memory::Bank1 : Memory::Bank0;
}

void Assembler::load(const Pieces& source, Memory memory, int64_t offset, int64_t pitch, bool waits) {
  // No step reads what it writes.
  const bool needs_results = results_ && results_owner_.step != owner_.step &&
                             source.address < results_->target.end() && results_->target.address < source.end();
  if (needs_results) store_results(true);
  transfer({.kind = Kind::Load, .waits = waits}, source, memory, offset, pitch, *owner_.step);
}

void Assembler::store_results(bool waits) {
  if (!results_) return;
  const Results results = *std::exchange(results_, std::nullopt);
  transfer({.kind = Kind::Store, .waits = waits}, results.target, results.bank, 0, results.pitch, *results_owner_.step);
  if (results_owner_.step != owner_.step) end_step(results_owner_);
}

void Assembler::transfer(Header header, Pieces pieces, Memory memory, int64_t offset, int64_t pitch, Step& step) {
  // Pieces that touch both in the shared memory and on chip are one, which makes for long bursts.
  for (int level = 0; level < 2 && pieces.bytes == pitch && (pieces.step == pitch || pieces.count == 1); ++level) {
    pitch *= pieces.count;
    pieces = {pieces.address, pitch, pieces.rows, pieces.row_step};
  }
  const int64_t beat = machine_.beat_bytes;
  list_.push_back(sealed(Transfer{header, memory, field(offset / beat), field(pitch / beat), field(pieces.count),
                                  field(pieces.rows), pieces.address, static_cast<uint32_t>(pieces.bytes),
                                  static_cast<uint32_t>(pieces.step), static_cast<uint32_t>(pieces.row_step)}));
  int64_t beats = 0;
  for (int64_t row = 0; row < pieces.rows; ++row) {
    for (int64_t piece = 0; piece < pieces.count; ++piece) {
      beats += ceil_div((pieces.address + row * pieces.row_step + piece * pieces.step) % beat + pieces.bytes, beat);
    }
  }
  step.moved_bytes += beats * beat + int64_t{sizeof(Descriptor)};
  now_ = std::max(now_, header.waits ? computed_ : 0) + machine_.transfer_cycles(beats, pieces.rows * pieces.count);
}

}  // namespace tercel::fpga
