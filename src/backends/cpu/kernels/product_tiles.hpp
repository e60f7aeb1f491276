#pragma once

#include <utility>

#include "backends/cpu/kernels/product.hpp"
#include "backends/cpu/kernels/sink.hpp"

namespace tercel::cpu::TERCEL_ISA {

/// Calls `use(constant)` with the compile-time form of a `number` from 1 to kMost.
template <int kMost, typename Use>
HWY_INLINE void with_constant(int number, const Use& use) {
  if (number == kMost) return use(std::integral_constant<int, kMost>());
  if constexpr (kMost > 1) with_constant<kMost - 1>(number, use);
}

/// Computes a Product in tiles whose sums fill the registers. `Arithmetic` gives the types of the left-hand elements
/// and of the sums, and how many elements a word of the panel meets.
template <typename Arithmetic>
class ProductTiles {
 public:
  HWY_FLATTEN static void multiply(const Product& product) {
    with_constant<kPanelVectors>((product.columns + kLanes - 1) / kLanes,
                                 [&](auto vectors) { multiply_panel<vectors>(product); });
  }

 private:
  using Element = typename Arithmetic::Element;
  static constexpr int kPerWord = Arithmetic::kPerWord;
  using Vector = typename Arithmetic::Vector;

  struct Stream {
    const char* next;
    ptrdiff_t step;
  };

  /// Steps along the depth for each prefetch.
  template <int kVectors>
  static constexpr int kUnroll = kVectors > 2 ? 1 : 2;

  template <int kVectors>
  static void multiply_panel(const Product& product) {
    // Besides the sums there is a row of the panel and a broadcast; each row of the tile also takes a pointer.
    constexpr int kMostRows =
        HWY_MIN(Sink::kMostRows, (kRegisters - kVectors - Arithmetic::kSpareRegisters) / kVectors);
    const int tiles = (product.rows + kMostRows - 1) / kMostRows;
    const int steps = HWY_MAX(1, tiles * product.run_count * (product.depth / kUnroll<kVectors>));
    const auto stream = [&](const Ahead& ahead) {
      if (ahead.bytes <= 0) return Stream{static_cast<const char*>(product.panel), 0};
      return Stream{static_cast<const char*>(ahead.data),
                    HWY_MIN(64, (static_cast<unsigned>(ahead.bytes) + steps - 1) / steps)};
    };
    Stream streams[2] = {stream(product.ahead[0]), stream(product.ahead[1])};

    // Tiles of nearly equal height: a last one of a row or two would wait on its own sums.
    const auto multiply_rows = [&](int height, int first, int end) {
      if (first < end)
        with_constant<kMostRows>(height,
                                 [&](auto rows) { multiply_tiles<rows, kVectors>(product, first, end, streams); });
    };
    const int height = product.rows / tiles;
    const int taller_rows = product.rows % tiles * (height + 1);
    multiply_rows(height + 1, 0, taller_rows);
    multiply_rows(height, taller_rows, product.rows);
  }

  template <int kRows, int kVectors>
  HWY_NOINLINE HWY_FLATTEN static void multiply_tiles(const Product& product, int first, int end,
                                                      Stream (&streams)[2]) {
    Sink::Buffer buffer;
    Sink sink(product.output, buffer);
    for (int row = first; row < end; row += kRows) {
      if (product.output_is_cold) prefetch_block(product.output, row + kRows, kRows, kVectors * kLanes);
      Vector sums[kRows][kVectors];
      sum_tile(product, row, streams, sums);
      Floats results[kRows][kVectors];
      Arithmetic::to_floats(product, row, sums, results);
      sink.open(row, 0, kRows, product.columns);
      sink.put(results);
      sink.close();
    }
  }

  static const Element* left_row(const Product& product, int row) {
    return static_cast<const Element*>(product.left) +
           (product.row_starts != nullptr ? product.row_starts[row] : row * product.left_pitch);
  }

  template <int kRows, int kVectors>
  static void sum_tile(const Product& product, int row, Stream (&streams)[2], Vector (&sums)[kRows][kVectors]) {
    const Element* left[kRows];
    TERCEL_UNROLL for (int r = 0; r < kRows; ++r) {
      left[r] = left_row(product, row + r);
      TERCEL_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = Arithmetic::start(product, v * kLanes);
    }
    const auto* panel = static_cast<const typename Arithmetic::Word*>(product.panel);
    const auto accumulate = [&](ptrdiff_t k) {
      Vector weights[kVectors];
      TERCEL_UNROLL for (int v = 0; v < kVectors; ++v) weights[v] = Arithmetic::load(panel + v * kLanes);
      panel += kVectors * kLanes;
      TERCEL_UNROLL for (int r = 0; r < kRows; ++r) {
        const Vector value = Arithmetic::broadcast(left[r] + k);
        TERCEL_UNROLL for (int v = 0; v < kVectors; ++v) Arithmetic::add_product(sums[r][v], value, weights[v]);
      }
    };
    constexpr int kSteps = kUnroll<kVectors>;
    Stream first = streams[0];
    Stream second = streams[1];
    for (int run = 0; run < product.run_count; ++run) {
      ptrdiff_t k = product.runs != nullptr ? product.runs[run] : 0;
      const ptrdiff_t end = k + ptrdiff_t{product.depth} * kPerWord;
      for (; k + kSteps * kPerWord <= end; k += kSteps * kPerWord) {
        prefetch(first.next += first.step);
        prefetch(second.next += second.step);
        TERCEL_UNROLL for (int step = 0; step < kSteps; ++step) accumulate(k + step * kPerWord);
      }
      if (kSteps > 1 && k < end) accumulate(k);
    }
    streams[0].next = first.next;
    streams[1].next = second.next;
  }
};

}  // namespace tercel::cpu::TERCEL_ISA
