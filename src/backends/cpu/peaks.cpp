#include "backends/cpu/peaks.hpp"

#include <chrono>
#include <cmath>

#include "backends/cpu/workshop.hpp"

namespace tercel::cpu {

Peaks measure_peaks(const Machine& machine, size_t footprint) {
  const Kernels& kernels = *machine.kernels;
  ThreadPool pool(machine.threads);
  constexpr int kDepth = 64;
  constexpr int kRows = 24;
  constexpr int kProducts = 2000;
  const auto floats =
      static_cast<int64_t>(std::clamp<size_t>(footprint / pool.size(), 1 << 20, 1 << 27) / sizeof(float));
  Arena arena;
  const std::span memory = arena.zeros<float>(floats * pool.size());
  const auto least_ms = [&](const auto& work) {
    double least = HUGE_VAL;
    for (int run = 0; run < 10; ++run) {
      const auto start = std::chrono::steady_clock::now();
      pool.for_each(pool.size(), [&](int task, int /*worker*/) { work(&memory[task * floats]); });
      least =
          std::min(least, std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
    }
    return least / pool.size();
  };
  const double multiplying = least_ms([&](float* own) {
    const Product product{.left = own,
                          .left_pitch = kDepth,
                          .depth = kDepth,
                          .rows = kRows,
                          .panel = own,
                          .columns = kernels.panel_columns,
                          .output = {own + ptrdiff_t{kDepth} * kDepth, kernels.panel_columns}};
    for (int i = 0; i < kProducts; ++i) kernels.multiply_float(product);
  });
  const double reading =
      least_ms([&](float* own) { kernels.fold_rows({.from = own, .rows = 1, .columns = floats, .to = own}); });
  return {2.0 * kProducts * kRows * kDepth * kernels.panel_columns / multiplying,
          static_cast<double>(floats * sizeof(float)) / reading};
}

}  // namespace tercel::cpu
