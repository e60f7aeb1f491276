#pragma once

#include <utility>

#include "backends/cpu/kernels/product.hpp"
#include "backends/cpu/kernels/sink.hpp"

namespace tercel::cpu::TERCEL_ISA {

/// Computes a Product in tiles whose sums fill the registers. `Arithmetic` gives the type of a word and its sums.
template <typename Arithmetic>
class ProductTiles {
 public:
  static void multiply(const Product& product) {
    const int vectors = (product.columns + kLanes - 1) / kLanes;
    [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
      ((vectors == kIndex + 1 ? multiply_panel<kIndex + 1>(product) : void()), ...);
    }(std::make_integer_sequence<int, kPanelVectors>());
  }

 private:
  using Word = typename Arithmetic::Word;
  using Vector = typename Arithmetic::Vector;

  struct Stream {
    const char* next;
    ptrdiff_t step;
  };

  static constexpr int kUnroll = kPanelVectors == 4 ? 1 : 2;

  template <int kVectors>
  static void multiply_panel(const Product& product) {
    // Besides the sums there is a row of the panel and a broadcast; each row of the tile also takes a pointer.
    constexpr int kMostRows = HWY_MIN(8, (kRegisters - kVectors - Arithmetic::kSpareRegisters) / kVectors);
    const int tiles = (product.rows + kMostRows - 1) / kMostRows;
    const int steps = HWY_MAX(1, tiles * product.run_count * (product.depth / kUnroll));
    Stream streams[2];
    for (int s = 0; s < 2; ++s) {
      const Ahead& ahead = product.ahead[s];
      const auto bytes = static_cast<unsigned>(ahead.bytes);
      streams[s] = {static_cast<const char*>(bytes > 0 ? ahead.data : product.panel),
                    HWY_MIN(64, (bytes + steps - 1) / steps)};
    }
    // Tiles of nearly equal height: a last one of a row or two would wait on its own sums.
    const int height = product.rows / tiles;
    const int taller = product.rows % tiles;
    for (int tile = 0, row = 0; tile < tiles; ++tile) {
      const int rows = height + (tile < taller ? 1 : 0);
      [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
        ((rows == kIndex + 1 ? multiply_tile<kIndex + 1, kVectors>(product, row, streams) : void()), ...);
      }(std::make_integer_sequence<int, kMostRows>());
      row += rows;
    }
  }

  template <int kRows, int kVectors>
  HWY_NOINLINE HWY_FLATTEN static void multiply_tile(const Product& product, int row, Stream (&streams)[2]) {
    const Word* left[kRows];
    Vector sums[kRows][kVectors];
    TERCEL_UNROLL for (int r = 0; r < kRows; ++r) {
      left[r] = static_cast<const Word*>(product.left) +
                (product.row_starts != nullptr ? product.row_starts[row + r] : (row + r) * product.left_pitch);
      TERCEL_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = Arithmetic::start(product, v * kLanes);
    }

    const auto* panel = static_cast<const Word*>(product.panel);
    const auto accumulate = [&](ptrdiff_t k) {
      Vector weights[kVectors];
      TERCEL_UNROLL for (int v = 0; v < kVectors; ++v) weights[v] = Arithmetic::load(panel + v * kLanes);
      panel += kVectors * kLanes;
      TERCEL_UNROLL for (int r = 0; r < kRows; ++r) {
        const Vector value = Arithmetic::broadcast(left[r] + k);
        TERCEL_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] =
            Arithmetic::add_product(sums[r][v], value, weights[v]);
      }
    };
    Stream first = streams[0];
    Stream second = streams[1];
    for (int run = 0; run < product.run_count; ++run) {
      ptrdiff_t k = product.runs != nullptr ? product.runs[run] : 0;
      const ptrdiff_t end = k + product.depth;
      for (; k + kUnroll <= end; k += kUnroll) {
        prefetch(first.next += first.step);
        prefetch(second.next += second.step);
        TERCEL_UNROLL for (int u = 0; u < kUnroll; ++u) accumulate(k + u);
      }
      if (kUnroll > 1 && k < end) accumulate(k);
    }
    streams[0].next = first.next;
    streams[1].next = second.next;

    HWY_ALIGN float buffer[kRows * kPanelColumns];
    const Sink sink(product.output, row, 0, product.columns, buffer);
    const typename Arithmetic::template Ending<kVectors> end(product);
    TERCEL_UNROLL for (int r = 0; r < kRows; ++r) {
      TERCEL_UNROLL for (int v = 0; v < kVectors; ++v) sink.put(r, v * kLanes, end(sums[r][v], row + r, v));
    }
    sink.flush(kRows);
  }
};

}  // namespace tercel::cpu::TERCEL_ISA
