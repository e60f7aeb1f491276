// The inference core in C++. It carries out the descriptors one after another, with the RTL's arithmetic bit for bit.

#include <algorithm>
#include <bit>
#include <vector>

#include "backends/fpga/inference/designs.hpp"
#include "backends/fpga/inference/formats.hpp"
#include "backends/fpga/shell/twin_board.hpp"

namespace tercel::fpga {
namespace {

void expect(bool makes_sense) {
  if (!makes_sense) throw Fault{status::kBadDescriptor};
}

/// rtl/inference/scaler.sv
int64_t scaled(int64_t x, int64_t mantissa, unsigned shift) {
  constexpr int64_t kLimit = int64_t{1} << (kScalerBits - 1);
  return std::clamp(x * 65536 >> shift, -kLimit, kLimit - 1) * mantissa >> 16;
}

/// rtl/inference/lane.sv, up to its value.
int64_t value_of(int32_t sum, const FilterRecord& filter, const TableSegment* table) {
  const auto centred = static_cast<int32_t>(int64_t{sum} + filter.offset);
  const int64_t argument = scaled(centred, filter.sum_mantissa - int64_t{filter.sum_sign} * 65536, filter.sum_shift);
  const TableSegment& segment =
      table[std::clamp<int64_t>(argument >> kSegmentShift, -kSegments / 2, kSegments / 2 - 1) & (kSegments - 1)];
  return scaled((argument * segment.slope >> kSlopeFraction) + segment.intercept, filter.output_mantissa,
                filter.output_shift);
}

uint8_t level_of(int64_t value, const FilterRecord& filter, int residual) {
  const int64_t sum = value + int64_t{residual - filter.residual_zero} * filter.residual_scale;
  const int64_t level = ((sum + (1 << (kLevelFraction - 1))) >> kLevelFraction) + filter.zero;
  return static_cast<uint8_t>(level < filter.low ? filter.low : std::min<int64_t>(level, filter.high));
}

/// rtl/inference/to_float.sv
uint32_t float_of(int64_t value, uint32_t exponent) {
  if (value == 0) return 0;
  const auto size = static_cast<uint32_t>(std::abs(value));
  const int zeros = std::countl_zero(size);
  return (value < 0 ? 1U << 31U : 0) | ((exponent + 31 - zeros) & 0xFFU) << 23U | (size << zeros >> 8U & 0x7FFFFFU);
}

/// Four filters at a time share the loads of the patch. Clones are chosen before ThreadSanitizer has started.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
__attribute__((target_clones("avx2", "default")))
#endif
void multiply_dense(const int16_t* patch, const int16_t* weights, int64_t terms, int64_t filters, int32_t* sums) {
  for (int64_t filter = 0; filter < filters; filter += 4, weights += 4 * terms) {
    std::array<int32_t, 4> four{};
    for (int64_t term = 0; term < terms; ++term) {
      for (int64_t i = 0; i < 4; ++i) four[i] += patch[term] * weights[i * terms + term];
    }
    std::ranges::copy(four, sums + filter);
  }
}

class Core {
 public:
  explicit Core(const Geometry& geometry)
      : geometry_(geometry),
        weights_(geometry.weight_bytes),
        patch_(geometry.weight_bytes / geometry.side),
        sums_(geometry.side) {
    const std::array sizes{geometry.input_bytes,
                           geometry.weight_bytes,
                           geometry.filter_records * int64_t{sizeof(FilterRecord)},
                           kSegments * geometry.beat_bytes,
                           geometry.bank_bytes,
                           geometry.bank_bytes,
                           geometry.beat_bytes};
    for (size_t i = 0; i < sizes.size(); ++i) memories_[i].resize(sizes[i]);
  }

  void operator()(Windows& windows, uint32_t entry) {
    for (windows.position = entry;; windows.position += sizeof(Descriptor)) {
      Descriptor words;
      std::memcpy(words.data(), windows.read(windows.position, sizeof words), sizeof words);
      expect(check_of(words) == kDescriptorCheck);
      switch (fields_of<Header>(words).kind) {
        case Kind::Load:
        case Kind::Store: move(fields_of<Transfer>(words), windows); break;
        case Kind::Compute: compute(fields_of<Compute>(words)); break;
        default: return expect(words[0] == static_cast<uint16_t>(Kind::End));
      }
    }
  }

 private:
  /// The RTL would go on with other bytes. No list that makes sense asks for that, so the twin says so.
  uint8_t* local(Memory memory, int64_t offset, int64_t bytes) {
    std::vector<uint8_t>& all = memories_[static_cast<size_t>(memory)];
    expect(offset + bytes <= std::ssize(all));
    return all.data() + offset;
  }

  void move(const Transfer& transfer, Windows& windows) {
    const bool loads = transfer.header.kind == Kind::Load;
    expect(transfer.bytes > 0 && transfer.bytes <= kMostPieceBytes && transfer.pieces > 0 && transfer.rows > 0 &&
           (loads ? transfer.memory <= Memory::Bank1
                  : transfer.memory >= Memory::Bank0 && transfer.memory <= Memory::Clock));
    int64_t beat = transfer.local_address;
    for (uint32_t row = 0; row < transfer.rows; ++row) {
      for (uint32_t piece = 0; piece < transfer.pieces; ++piece, beat += transfer.local_step) {
        const uint32_t address = transfer.address + row * transfer.row_step + piece * transfer.piece_step;
        uint8_t* on_chip = local(transfer.memory, beat * geometry_.beat_bytes, transfer.bytes);
        loads ? std::memcpy(on_chip, windows.read(address, transfer.bytes), transfer.bytes)
              : std::memcpy(windows.write(address, transfer.bytes), on_chip, transfer.bytes);
      }
    }
    for (int i = 0; i < kSegments && transfer.memory == Memory::Table; ++i) {
      std::memcpy(&table_[i], local(Memory::Table, i * geometry_.beat_bytes, sizeof table_[i]), sizeof table_[i]);
    }
  }

  void compute(const Compute& job) {
    const int64_t side = geometry_.side;
    const int64_t terms = int64_t{job.y.taps} * job.x.taps * job.words * side;
    const int64_t weight_terms = job.header.maximum ? side : terms;
    expect(terms > 0 && terms <= std::ssize(patch_) && job.columns > 0 && job.runs > 0 && job.units > 0);
    const int64_t result_bytes = job.header.floats ? 4 : 1;
    const int64_t filters = job.units * geometry_.lanes / result_bytes;
    const int64_t pitch = job.result_pitch * geometry_.lanes;
    for (int64_t first = 0; first < filters; first += side) {
      const int64_t count = std::min(side, filters - first);
      const auto* records = reinterpret_cast<const FilterRecord*>(
          local(Memory::Filters, (job.filters * geometry_.lanes + first) * int64_t{sizeof(FilterRecord)},
                count * int64_t{sizeof(FilterRecord)}));
      take_weights(local(Memory::Weights, job.weights * side + first * weight_terms, side * weight_terms),
                   weight_terms);
      for (int64_t pixel = 0; pixel < job.runs * side; ++pixel) {
        gather(job, pixel / job.columns, pixel % job.columns);
        job.header.maximum ? take_maxima(terms) : multiply(terms, count);
        finish(job.header, {records, static_cast<size_t>(count)},
               local(job.header.bank == 0 ? Memory::Bank0 : Memory::Bank1, pixel * pitch + first * result_bytes,
                     count * result_bytes));
      }
    }
  }

  /// Depthwise layers and pools have weights only where the channel is the filter's own, and skip the rest.
  void take_weights(const uint8_t* bytes, int64_t terms) {
    const int64_t side = geometry_.side;
    diagonal_ = true;
    for (int64_t term = 0; term < terms && diagonal_; ++term) {
      const uint8_t* word = bytes + term * side;
      diagonal_ = std::count(word, word + side, 0) + (word[term % side] != 0 ? 1 : 0) == side;
    }
    const auto weight = [&](int64_t term, int64_t filter) {
      return int16_t{static_cast<int8_t>(bytes[term * side + filter])};
    };
    for (int64_t filter = 0; filter < side; ++filter) {
      for (int64_t term = filter; term < terms && diagonal_; term += side) weights_[term] = weight(term, filter);
      for (int64_t term = 0; term < terms && !diagonal_; ++term) weights_[filter * terms + term] = weight(term, filter);
    }
  }

  void gather(const Compute& job, int64_t row, int64_t column) {
    const int64_t bytes = job.words * geometry_.side;
    const auto inside = [](const Compute::Axis& axis, int64_t pixel, int64_t tap) {
      return static_cast<uint16_t>(axis.origin + pixel * axis.stride + tap * axis.dilation) < axis.size;
    };
    int16_t* next = patch_.data();
    for (int64_t y = 0; y < job.y.taps; ++y) {
      for (int64_t x = 0; x < job.x.taps; ++x) {
        const auto address = static_cast<uint16_t>(job.inputs + row * job.y.pixel_step + y * job.y.tap_step +
                                                   column * job.x.pixel_step + x * job.x.tap_step);
        const int64_t word = inside(job.y, row, y) && inside(job.x, column, x) ? address : job.padding;
        next = std::copy_n(local(Memory::Inputs, word * geometry_.side, bytes), bytes, next);
      }
    }
  }

  void multiply(int64_t terms, int64_t filters) {
    if (!diagonal_) return multiply_dense(patch_.data(), weights_.data(), terms, filters, sums_.data());
    const int64_t side = geometry_.side;
    std::ranges::fill(sums_, 0);
    for (int64_t first = 0; first < terms; first += side) {
      for (int64_t i = 0; i < side; ++i) sums_[i] += patch_[first + i] * weights_[first + i];
    }
  }

  /// The RTL's maximum is one only for weights of 0 or 1.
  void take_maxima(int64_t terms) {
    expect(diagonal_);
    const int64_t side = geometry_.side;
    std::ranges::fill(sums_, 0);
    for (int64_t first = 0; first < terms; first += side) {
      for (int64_t i = 0; i < side; ++i) sums_[i] = std::max(sums_[i], patch_[first + i] * weights_[i]);
    }
  }

  void finish(Header header, std::span<const FilterRecord> filters, uint8_t* results) const {
    for (size_t i = 0; i < filters.size(); ++i) {
      const FilterRecord& filter = filters[i];
      const int64_t value = value_of(sums_[i], filter, table_.data());
      if (header.floats) {
        const uint32_t bits = float_of(value, filter.zero);
        std::memcpy(results + i * sizeof bits, &bits, sizeof bits);
      } else {
        results[i] = level_of(value, filter, header.residual ? results[i] : filter.residual_zero);
      }
    }
  }

  Geometry geometry_;
  std::array<std::vector<uint8_t>, 7> memories_;
  std::array<TableSegment, kSegments> table_;
  bool diagonal_ = false;
  std::vector<int16_t> weights_;  ///< A block's, as [filter][term], or as [term] if they are diagonal.
  std::vector<int16_t> patch_;
  std::vector<int32_t> sums_;
};

}  // namespace

Twin make_inference_twin(const Geometry& geometry) { return Core(geometry); }

}  // namespace tercel::fpga
