#include "backends/cpu/kernels/winograd.hpp"

#include <iterator>
#include <utility>

#include "backends/cpu/kernels/sink.hpp"
#include "backends/cpu/kernels/winograd_forms.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

/// A sum of vectors times constants, from which the compiler drops the zeros and the multiplications by one.
class Combination {
 public:
  HWY_INLINE void add(double factor, Floats term) {
    if (factor == 0) return;
    const Floats scale = splat(static_cast<float>(factor));
    if (factor == 1) {
      sum_ = empty_ ? term : sum_ + term;
    } else {
      sum_ = empty_ ? scale * term : hn::MulAdd(scale, term, sum_);
    }
    empty_ = false;
  }
  [[nodiscard]] HWY_INLINE Floats sum() const { return sum_; }

 private:
  Floats sum_ = zeros();
  bool empty_ = true;
};

template <int kForm>
class Transforms {
 public:
  template <typename Element>
  HWY_FLATTEN static void input(const InputTile& tile) {
    const auto reader = [&](int channel, auto access) {
      if constexpr (std::is_same_v<Element, float>) {
        return [access](const float* pixel) { return access.load(pixel); };
      } else {
        return [access, zero = load(tile.zeros + channel)](const uint8_t* pixel) {
          return hn::ConvertTo(kFloats, access.load(pixel)) - zero;
        };
      }
    };
    const bool inside =
        tile.first_row == 0 && tile.first_column == 0 && tile.end_row == kSize && tile.end_column == kSize;
    int channel = 0;
    if (inside) {
      for (; channel + kLanes <= tile.channels; channel += kLanes) {
        const auto read = reader(channel, Whole{});
        input_vector<Element>(tile, channel,
                              [&](const Element* pixel, int /*row*/, int /*column*/) { return read(pixel); });
      }
    }
    const unsigned rows = (1U << tile.end_row) - (1U << tile.first_row);
    const unsigned columns = (1U << tile.end_column) - (1U << tile.first_column);
    for (; channel < tile.channels; channel += kLanes) {
      const auto read = reader(channel, Part(tile.channels - channel));
      input_vector<Element>(tile, channel, [&](const Element* pixel, int row, int column) {
        return (rows >> row & columns >> column & 1U) != 0 ? read(pixel) : zeros();
      });
    }
  }

  HWY_FLATTEN static void output(const OutputTile& tile) {
    Floats half[kPanelVectors][kOutputs][kSize];
    const ptrdiff_t step = tile.position_step;
    const int vectors = (tile.channels + kLanes - 1) / kLanes;
    for (int column = 0; column < kSize; ++column) {
      for (int v = 0; v < vectors; ++v) {
        const float* const products = tile.products + column * step + v * kLanes;
        apply_a([&](int i) { return load(products + i * kSize * step); },
                [&](int row, Floats value) { half[v][row][column] = value; });
      }
    }
    Output output = tile.output;
    Sink::Buffer buffer;
    Sink sink(output, buffer);
    sink.open(0, 0, tile.columns, tile.channels);
    for (int row = 0; row < tile.rows; ++row) {
      prefetch_block(output, kOutputs, kOutputs, tile.channels);
      for (int v = 0; v < vectors; ++v) {
        const Floats bias = load(tile.bias + v * kLanes);
        Floats pixels[kOutputs][1];
        apply_a([&](int i) { return half[v][row][i]; },
                [&](int column, Floats value) { pixels[column][0] = value + bias; });
        sink.put(pixels, v * kLanes);
      }
      sink.close();
      output.data = static_cast<char*>(output.data) + tile.row_step;
      if (output.residual != nullptr)
        output.residual = static_cast<const char*>(output.residual) + tile.residual_row_step;
    }
  }

  HWY_FLATTEN static void filters(const Filters& job) {
    for (int column = 0; column < job.width; column += kLanes) {
      const float* const taps = job.taps + column;
      float* const to = job.matrices + column;
      Floats half[kWeights][3];
      TERCEL_UNROLL for (int x = 0; x < 3; ++x) {
        apply_g([&](int y) { return load(taps + (3 * y + x) * job.width); },
                [&](int y, Floats value) { half[y][x] = value; });
      }
      TERCEL_UNROLL for (int y = 0; y < kWeights; ++y) {
        apply_g([&](int x) { return half[y][x]; },
                [&](int x, Floats value) { store(value, to + (y * kWeights + x) * job.matrix_step); });
      }
    }
  }

 private:
  static constexpr int kWeights = kWinogradForms[kForm].weights();
  static constexpr int kSize = kWinogradForms[kForm].positions();
  static constexpr int kOutputs = kWinogradForms[kForm].outputs;
  static constexpr int kStride = kWinogradForms[kForm].stride;
  static constexpr ToomCook kRule = kWinogradForms[kForm].toom_cook();

  template <typename Element, typename Read>
  HWY_INLINE static void input_vector(const InputTile& tile, int channel, const Read& read) {
    Floats half[kSize][kSize];
    const ptrdiff_t column_step = tile.column_step;
    const ptrdiff_t ahead = tile.ahead;
    for (int row = 0; row < kSize; ++row) {
      const Element* const pixels =
          static_cast<const Element*>(tile.image) + (tile.corner + row * tile.row_step + channel);
      apply_b(
          [&](int column) {
            if constexpr (std::is_same_v<Element, float>) {
              __builtin_prefetch(pixels + column * column_step + kLanes);
              // The next tile shares this one's last columns, so it needs only the others.
              if (column >= 3 - kStride) prefetch(pixels + column * column_step + ahead);
            }
            return read(pixels + column * column_step, row, column);
          },
          [&](int i, Floats value) { half[i][row] = value; });
    }
    const ptrdiff_t step = tile.position_step;
    for (int column = 0; column < kSize; ++column) {
      float* const transformed = tile.transformed + column * step + channel;
      apply_b([&](int row) { return half[column][row]; },
              [&](int i, Floats value) { store(value, transformed + i * kSize * step); });
    }
  }

  /// put(i, (B d)[i]) for each position, where d[k] = get(k).
  template <typename Get, typename Put>
  HWY_INLINE static void apply_b(const Get& get, const Put& put) {
    Floats d[kRule.points];
    TERCEL_UNROLL for (int k = 0; k < kRule.points; ++k) d[k] = get(k * kStride);
    const auto terms = [&](int point, int highest, int step) {
      Combination sum;  // From the highest power down, whose factor is 1.
      TERCEL_UNROLL for (int k = highest; k >= 0; k -= step) sum.add(kRule.b[point][k], d[k]);
      return sum.sum();
    };
    constexpr int kLast = kRule.points - 1;
    TERCEL_UNROLL for (int i = 0; i < 2 * kRule.pairs; i += 2) {
      const Floats even = terms(i, kLast - kLast % 2, 2);
      const Floats odd = terms(i, kLast - (kLast + 1) % 2, 2);
      put(i, even + odd);
      put(i + 1, even - odd);
    }
    TERCEL_UNROLL for (int i = 2 * kRule.pairs; i <= kLast; ++i) put(i, terms(i, kLast, 1));
    TERCEL_UNROLL for (int j = 0; j < kSize - kRule.points; ++j) put(kRule.points + j, get(2 * j + 1));
  }

  /// put(i, (G g)[i]) for each different weight, where g[k] = get(k).
  template <typename Get, typename Put>
  HWY_INLINE static void apply_g(const Get& get, const Put& put) {
    TERCEL_UNROLL for (int i = 0; i < kRule.points; ++i) {
      Combination sum;
      TERCEL_UNROLL for (int tap = 0; tap < kRule.taps; ++tap) sum.add(kRule.g[i][tap], get(tap * kStride));
      put(i, sum.sum());
    }
    if (kStride == 2) put(kRule.points, get(1));
  }

  /// put(j, (A^T m)[j]) for each output, where m[i] = get(i).
  template <typename Get, typename Put>
  HWY_INLINE static void apply_a(const Get& get, const Put& put) {
    Floats by_parity[2][kRule.pairs];
    TERCEL_UNROLL for (int pair = 0; pair < kRule.pairs; ++pair) {
      by_parity[0][pair] = get(2 * pair) + get(2 * pair + 1);
      by_parity[1][pair] = get(2 * pair) - get(2 * pair + 1);
    }
    TERCEL_UNROLL for (int j = 0; j < kOutputs; ++j) {
      Combination sum;
      if (kStride == 2) sum.add(1, get(kRule.points + j));
      TERCEL_UNROLL for (int i = 2 * kRule.pairs; i < kRule.points; ++i) sum.add(kRule.a[i][j], get(i));
      TERCEL_UNROLL for (int pair = 0; pair < kRule.pairs; ++pair)
          sum.add(kRule.a[2 * pair][j], by_parity[j % 2][pair]);
      put(j, sum.sum());
    }
  }
};

template <typename Forms = std::make_integer_sequence<int, std::size(kWinogradForms)>>
struct AllTransforms;

template <int... kForm>
struct AllTransforms<std::integer_sequence<int, kForm...>> {
  static constexpr void (*kInput[])(const InputTile&) = {Transforms<kForm>::template input<float>...};
  static constexpr void (*kByteInput[])(const InputTile&) = {Transforms<kForm>::template input<uint8_t>...};
  static constexpr void (*kFilters[])(const Filters&) = {Transforms<kForm>::filters...};
  static constexpr void (*kOutput[])(const OutputTile&) = {Transforms<kForm>::output...};
};

}  // namespace

void transform_input(int form, const InputTile& tile) {
  (tile.zeros != nullptr ? AllTransforms<>::kByteInput : AllTransforms<>::kInput)[form](tile);
}
void transform_filters(int form, const Filters& filters) { AllTransforms<>::kFilters[form](filters); }
void transform_output(int form, const OutputTile& tile) { AllTransforms<>::kOutput[form](tile); }

}  // namespace tercel::cpu::TERCEL_ISA
