// The training core in C++: the same roundings in the same order.

#include <algorithm>
#include <cstring>
#include <limits>
#include <vector>

#include "backends/fpga/shell/twin_board.hpp"
#include "backends/fpga/training/designs.hpp"
#include "backends/fpga/training/formats.hpp"

namespace tercel::fpga::training {
namespace {

float flushed(float x, float least_normal) { return std::copysign(std::abs(x) < least_normal ? 0 : x, x); }

/// The processor's own, which need no decoding.
struct Fp32 {
  static float multiply(float a, float b) { return flushed(a * b, std::numeric_limits<float>::min()); }
  static float add(float a, float b) { return flushed(a + b, std::numeric_limits<float>::min()); }
  static float decode(uint32_t code) { return std::bit_cast<float>(code); }
  static uint32_t encode(float number) { return std::bit_cast<uint32_t>(number); }
};

/// Any format, by a Rounder or a NarrowRounder that keeps subnormals.
template <typename Arithmetic>
class Emulated : public Coding {
 public:
  Emulated(const FloatFormat& format, const Arithmetic& arithmetic)
      : Coding(format), arithmetic_(arithmetic), least_normal_(decode(1U << format.fraction_bits)) {}

  [[nodiscard]] float multiply(float a, float b) const {
    return flushed(arithmetic_.template multiply<Rounding::Nearest>(a, b, 0), least_normal_);
  }
  [[nodiscard]] float add(float a, float b) const {
    return flushed(arithmetic_.template add<Rounding::Nearest>(a, b, 0), least_normal_);
  }

 private:
  Arithmetic arithmetic_;
  float least_normal_;
};

template <typename Slot, typename Numbers>
class Core {
 public:
  explicit Core(const Numbers& numbers) : numbers_(numbers) {}

  void operator()(Windows& windows, uint32_t entry) {
    for (windows.position = entry;; windows.position += kWordBytes) {
      Descriptor layer;
      std::memcpy(&layer, windows.read(windows.position, sizeof layer), sizeof layer);
      if (layer.residue() != 0) throw Fault{status::kBadDescriptor};
      if (layer.kind == Descriptor::Kind::End) return;
      run(layer, windows);
    }
  }

 private:
  static constexpr size_t kLanes = kWordBytes / sizeof(Slot);
  static constexpr size_t kSlots = kLanes / kPorts;

  std::span<float> vector(size_t first_word, size_t words) {
    if ((first_word + words) * kLanes > vectors_.size()) throw Fault{status::kBadDescriptor};
    return std::span(vectors_).subspan(first_word * kLanes, words * kLanes);
  }

  void run(const Descriptor& layer, Windows& windows) {
    const auto has = [&](uint16_t flag) { return (layer.flags & flag) != 0; };
    const bool backward = layer.kind == Descriptor::Kind::Backward;
    const std::span<const float> inputs = vector(layer.inputs, layer.input_words);
    const std::span<float> outputs = vector(layer.outputs, layer.output_words);
    const std::span<float> errors = vector(layer.errors, has(Descriptor::kPropagates) ? layer.input_words : 0);
    if ((!backward && layer.kind != Descriptor::Kind::Forward) || outputs.empty() || layer.rows > inputs.size())
      throw Fault{status::kBadDescriptor};

    std::ranges::fill(backward ? errors : outputs, 0);
    const uint32_t row_bytes = layer.output_words * kWordBytes;
    for (uint32_t i = 0; i < layer.rows + (has(Descriptor::kBiased) ? 1U : 0U); ++i) {
      const float x = i < layer.rows ? inputs[i] : 1;
      if (x == 0 || (x < 0 && has(Descriptor::kRectifies))) continue;
      const uint32_t address = layer.weights + i * row_bytes;
      if (backward) {
        auto* row = reinterpret_cast<Slot*>(windows.write(address, row_bytes));
        if (i < layer.rows && !errors.empty()) errors[i] = dot(numbers_, row, outputs);
        update(numbers_, row, x, outputs);
      } else {
        sum(numbers_, reinterpret_cast<const Slot*>(windows.read(address, row_bytes)), x, outputs);
      }
    }
  }

  // These copy `numbers`, so that no store can change it and their loops vectorise.

  static void sum(const Numbers numbers, const Slot* row, float x, std::span<float> sums) {
    for (size_t j = 0; j < sums.size(); ++j)
      sums[j] = numbers.add(sums[j], numbers.multiply(x, numbers.decode(row[j])));
  }

  static void update(const Numbers numbers, Slot* row, float x, std::span<const float> errors) {
    for (size_t j = 0; j < errors.size(); ++j)
      row[j] = numbers.encode(numbers.add(numbers.decode(row[j]), numbers.multiply(x, errors[j])));
  }

  /// Each port brings its own part of the row to its own lanes, whose sums are added in turn.
  float dot(const Numbers numbers, const Slot* row, std::span<const float> errors) {
    for (size_t j = 0; j < errors.size(); ++j) products_[j] = numbers.multiply(errors[j], numbers.decode(row[j]));
    const size_t part = errors.size() / kPorts;
    std::array<float, kLanes> sums{};
    for (size_t first = 0; first < part; first += kSlots) {
      std::array<float, kLanes> word;
      for (size_t port = 0; port < kPorts; ++port)
        std::copy_n(&products_[port * part + first], kSlots, &word[port * kSlots]);
#pragma GCC unroll 1
      for (size_t lane = 0; lane < kLanes; ++lane) sums[lane] = numbers.add(sums[lane], word[lane]);
    }
    return std::ranges::fold_left(sums, 0.0F, [&](float total, float next) { return numbers.add(total, next); });
  }

  Numbers numbers_;
  std::vector<float> vectors_ = std::vector<float>(kVectorNumbers);
  std::vector<float> products_ = std::vector<float>(kVectorNumbers);
};

template <typename Arithmetic>
Twin emulating(const FloatFormat& format, const Arithmetic& arithmetic) {
  const Emulated numbers(format, arithmetic);
  if (numbers.slot_bytes() == 2) return Core<uint16_t, Emulated<Arithmetic>>(numbers);
  return Core<uint32_t, Emulated<Arithmetic>>(numbers);
}

}  // namespace

Twin make_twin(const FloatFormat& format) {
  if (format.exponent_bits == 8 && format.fraction_bits == 23) return Core<uint32_t, Fp32>({});
  const Rounder rounder({format.exponent_bits, format.fraction_bits}, Rounding::Nearest);
  return NarrowRounder::serves(rounder) ? emulating(format, NarrowRounder(rounder)) : emulating(format, rounder);
}

}  // namespace tercel::fpga::training
