// Lists the methods for a convolution and estimates their times, in cycles of a core that starts two vector
// multiply-adds each cycle. The constants were fitted to a Zen 5; they are used as they are on other processors.

#include <cmath>
#include <numeric>

#include "backends/cpu/conv/algorithms.hpp"
#include "backends/cpu/kernels/winograd_forms.hpp"

namespace tercel::cpu {
namespace {

using enum ConvMethod::Algorithm;

// Bytes per cycle and core.
constexpr double kFromMemory = 5;
constexpr double kFromSharedCache = 20;
constexpr double kUsableCache = 0.6;  ///< Prefetched data and a second hardware thread take the rest.
constexpr double kCyclesPerTask = 150;
constexpr double kCyclesToShare = 2000;  ///< What it costs to involve other threads at all.
constexpr int kPictureChannels = 4;
constexpr double kWideningCost = 3.5;  ///< Adding a sum of float16 to one of float32, in multiply-adds.

class CostModel {
 public:
  CostModel(const ConvProblem& problem, const Machine& machine)
      : conv_(problem),
        machine_(machine),
        lanes_(machine.kernels->lanes),
        cache_(kUsableCache * static_cast<double>(machine.cache_bytes)),
        panel_count_(problem.groups * ceil_div(problem.filters / problem.groups, machine.kernels->panel_columns)),
        filter_vectors_(static_cast<double>(problem.groups * ceil_div(problem.filters / problem.groups, lanes_))),
        channel_vectors_(static_cast<double>(ceil_div(problem.channels, lanes_))) {}

  /// Adds `method` with each sensible way to cut it into tasks.
  void consider(ConvMethod method) {
    const int64_t units = unit_count(method);
    for (method.parts = 1; method.parts <= (method.algorithm == Depthwise ? 1 : panel_count_); method.parts *= 2) {
      int64_t previous = 0;
      for (int64_t size = 6; previous != 1; size += std::max<int64_t>(6, size / 18 * 6)) {
        // Whole rounds of tasks, so that no thread waits for the last.
        method.blocks = ceil_div(units, method.algorithm == Depthwise ? size / 6 : size);
        const int64_t round = machine_.threads / std::gcd<int64_t>(machine_.threads, conv_.batch * method.parts);
        if (method.blocks > 1) method.blocks = std::min(units, round_up(method.blocks, round));
        if (method.blocks != previous) methods_.push_back(estimated(method, units));
        previous = method.blocks;
      }
    }
  }

  [[nodiscard]] std::vector<ConvMethod> ranking() && {
    std::stable_sort(methods_.begin(), methods_.end(),
                     [](const auto& a, const auto& b) { return a.cycles < b.cycles; });
    return std::move(methods_);
  }

 private:
  [[nodiscard]] int64_t unit_count(const ConvMethod& method) const {
    if (method.algorithm == Direct) return conv_.output_pixels();
    if (method.algorithm == Depthwise) return conv_.output_height();
    const int64_t outputs = method.tile_size();
    return std::ssize(tile_starts(conv_.output_height(), conv_.rows.dilation, outputs)) *
           std::ssize(tile_starts(conv_.output_width(), conv_.columns.dilation, outputs));
  }

  [[nodiscard]] ConvMethod estimated(ConvMethod method, int64_t units) const {
    const int64_t tasks = conv_.batch * method.blocks * method.parts;
    const auto rounds = static_cast<double>(ceil_div(tasks, machine_.threads));
    const double size = static_cast<double>(units) / static_cast<double>(method.blocks);
    const double share = static_cast<double>(ceil_div(panel_count_, method.parts)) / static_cast<double>(panel_count_);
    const double task = kCyclesPerTask + (method.algorithm == Depthwise ? depthwise_task(size)
                                                                        : product_task(method, size, share, rounds));
    if (method.algorithm == Depthwise)
      method.instruction_flops =
          static_cast<double>(2 * conv_.batch * conv_.output_pixels() * conv_.taps() * conv_.channels);
    // Threads never run quite alike, and one waits for part of another's last task.
    method.cycles = task * rounds + (tasks > 1 && machine_.threads > 1 ? kCyclesToShare + 0.03 * task : 0);
    return method;
  }

  [[nodiscard]] double depthwise_task(double rows) const {
    return rows * static_cast<double>(conv_.output_width() * (conv_.taps() + 4)) * channel_vectors_ / 2;
  }

  /// One block of `rows` pixels or tiles, for a `share` of the filters. A thread runs `rounds` such tasks.
  [[nodiscard]] double product_task(ConvMethod& method, double rows, double share, double rounds) const {
    const WinogradForm form = kWinogradForms[method.form];
    const bool winograd = method.algorithm == Winograd;
    const double positions = winograd ? form.positions() * form.positions() : 1;
    const double matrices = winograd ? form.weights() * form.weights() : 1;
    const int64_t terms = conv_.channels / conv_.groups * (winograd ? 1 : conv_.taps());
    const double narrowing = 1 / static_cast<double>(terms_per_word(method.arithmetic, *machine_.kernels));
    const double depth = static_cast<double>(terms) * narrowing;
    const double vectors = filter_vectors_ * share;
    const double panels = static_cast<double>(panel_count_) * share;
    const double vector_bytes = 4.0 * static_cast<double>(lanes_);

    const double weights = matrices * depth * vectors * vector_bytes;
    const double inputs =
        (winograd ? positions * rows : input_pixels(rows)) * channel_vectors_ * vector_bytes * narrowing;
    const double products = winograd ? positions * rows * vectors / panels * vector_bytes : 0;
    const double resident = inputs + products + std::min(weights, cache_ / 2);
    method.weight_bytes = weights;
    method.all_weight_bytes = weights / share;
    method.instruction_flops =
        2 * positions * rows * depth * static_cast<double>(conv_.batch * method.blocks * conv_.filters);
    method.scratch_bytes = winograd ? inputs + products : 0;
    // From 0 where all of that fits the core's own cache, through 1 in the shared cache, to 3 in memory.
    const double spilled =
        std::clamp((resident / cache_ - 0.7) / 0.8, 0.0, 1.0) + std::clamp((resident / cache_ - 2) / 4, 0.0, 2.0);

    // Weights come from memory once, and then from a cache; the prefetches hide that behind the arithmetic.
    const double passes = std::min(rounds, static_cast<double>(conv_.batch * method.blocks));
    const double reread =
        weights > cache_ / 2 ? 1 + std::clamp((weights / cache_ - 4) / 8, 0.0, 1.5) : std::min(spilled, 1.0);
    const double widening = method.arithmetic == Arithmetic::Float16 ? 1 + kWideningCost / kFloat16Words : 1;
    const double arithmetic = positions * panels * product(rows, depth * widening, vectors / panels);
    // A panel that does not fit the cache beside the next one is fetched again for each tile of rows.
    const double refetched = std::clamp(2 * weights / panels / matrices / cache_ - 1, 0.0, 1.0) * weights * rows / 6;
    const auto overlapped = [&](double weight_cycles) {
      const double streaming = weight_cycles + (spilled * inputs * panels + refetched) / kFromSharedCache;
      return std::cbrt(std::pow(arithmetic, 3) + std::pow(streaming, 3));
    };
    const double multiplying =
        (overlapped(weights / kFromMemory) + (passes - 1) * overlapped(weights * reread / kFromSharedCache)) / passes;

    const double window_vectors =
        input_pixels(rows) * static_cast<double>(conv_.channels) / static_cast<double>(lanes_);
    const double rounding = !method.rounds()                ? 0
                            : !winograd && conv_.taps() > 1 ? 3 * window_vectors
                                                            : positions * rows * (2 * channel_vectors_ + 4);
    if (!winograd) {
      const double copying = reads_in_place(conv_, method) ? 0.5 : 2 + 2 * spilled;
      return multiplying + rounding + copying * window_vectors * static_cast<double>(conv_.element_bytes()) / 4;
    }
    return multiplying + rounding +
           positions * rows * ((3.5 + 2 * spilled) * channel_vectors_ + (2.5 + 2 * spilled) * vectors + 1 + panels);
  }

  /// The input pixels that the direct algorithm reads for a block of output pixels.
  [[nodiscard]] double input_pixels(double pixels) const {
    if (reads_in_place(conv_, {}) && conv_.taps() == 1) return pixels;
    const double rows = pixels / static_cast<double>(conv_.output_width());
    return (rows * static_cast<double>(conv_.rows.stride) + static_cast<double>(conv_.rows.reach())) *
           static_cast<double>(conv_.width);
  }

  /// One Product. A step of a tile is bound by its multiplications, its loads or the latency of one multiplication.
  [[nodiscard]] double product(double rows, double depth, double vectors) const {
    const double tiles =
        std::ceil(rows / (vectors * static_cast<double>(lanes_) < machine_.kernels->panel_columns ? 8 : 6));
    const double height = rows / tiles;
    return 40 + tiles * (depth * std::max({height * vectors / 2, (height + vectors + 2) / 1.8, 4.0}) + 20 +
                         height * vectors);
  }

  const ConvProblem& conv_;
  const Machine& machine_;
  int64_t lanes_;
  double cache_;
  int64_t panel_count_;
  double filter_vectors_;
  double channel_vectors_;
  std::vector<ConvMethod> methods_;
};

bool fits(const WinogradForm& form, const WindowAxis& axis) {
  return axis.size == 3 && axis.stride == form.stride && (form.stride == 1 || axis.dilation == 1);
}

}  // namespace

std::vector<ConvMethod> methods_for(const ConvProblem& problem, const Machine& machine, bool allow_16_bits) {
  CostModel model(problem, machine);
  const Arithmetic exact = problem.bytes ? Arithmetic::Int8 : Arithmetic::Float;
  const bool channels_last = problem.channel_stride == 1;
  if (channels_last && problem.groups > 1 && problem.groups == problem.channels && problem.groups == problem.filters) {
    model.consider({.algorithm = Depthwise, .arithmetic = exact});
    return std::move(model).ranking();
  }
  const bool int16_fits = allow_16_bits && machine.kernels->multiply_int16 != nullptr && problem.groups == 1 &&
                          problem.channels <= kMostInt16Depth;
  model.consider({.algorithm = Direct, .arithmetic = exact});
  if (int16_fits && !problem.bytes && (problem.taps() == 1 || problem.taps() * problem.channels <= kMostWindowTerms))
    model.consider({.algorithm = Direct, .arithmetic = Arithmetic::Int16});
  // Winograd's method would amplify float16's rounding too much, and saves more in float32. So would the differences
  // that a first layer takes between a picture's pixels.
  if (allow_16_bits && machine.kernels->multiply_float16 != nullptr && problem.groups == 1 && !problem.bytes &&
      problem.channels > kPictureChannels) {
    model.consider({.algorithm = Direct, .arithmetic = Arithmetic::Float16});
  }
  for (int form = 0; form < std::ssize(kWinogradForms) && channels_last && problem.groups == 1; ++form) {
    if (!fits(kWinogradForms[form], problem.rows) || !fits(kWinogradForms[form], problem.columns)) continue;
    model.consider({.algorithm = Winograd, .form = form});
    // Larger tiles amplify the rounding errors too much.
    if (int16_fits && kWinogradForms[form].outputs <= 5)
      model.consider({.algorithm = Winograd, .form = form, .arithmetic = Arithmetic::Int16});
  }
  return std::move(model).ranking();
}

}  // namespace tercel::cpu
