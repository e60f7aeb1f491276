#include "backends/cpu/conv/convolution.hpp"

#include <fmt/core.h>

#include "backends/cpu/conv/algorithms.hpp"
#include "backends/cpu/kernels/winograd_forms.hpp"

namespace tercel::cpu {

int64_t ConvMethod::tile_size() const { return algorithm == Algorithm::Winograd ? kWinogradForms[form].outputs : 1; }

std::string to_string(const ConvMethod& method) {
  using enum ConvMethod::Algorithm;
  const std::string algorithm = method.algorithm == Winograd ? fmt::format("winograd {0}x{0}", method.tile_size())
                                                             : (method.algorithm == Direct ? "direct" : "depthwise");
  return fmt::format("{}{}, {} blocks x {} parts", algorithm,
                     std::array{"", " int16", " float16", " int8"}.at(static_cast<size_t>(method.arithmetic)),
                     method.blocks, method.parts);
}

std::unique_ptr<Convolution> Convolution::make(const ConvProblem& problem, const ConvMethod& method,
                                               const ConvWeights& weights, const Workshop& workshop) {
  using enum ConvMethod::Algorithm;
  MakeConvolution* const make =
      method.algorithm == Winograd ? make_winograd : (method.algorithm == Direct ? make_direct : make_depthwise);
  return make(problem, method, weights, workshop);
}

void Convolution::run(const ConvOperands& operands, const Workers& workers) const {
  const int64_t blocks = problem_.batch * method_.blocks;
  const int64_t pixels = problem_.output_pixels();
  const Range rows{0, problem_.output_height()};
  const Range units{0, unit_count(rows.size())};
  const size_t bytes =
      problem_.batch * (problem_.height * problem_.width * problem_.channels * problem_.element_bytes() +
                        pixels * problem_.filters * problem_.epilogue.output.element_bytes());
  const bool in_cache = bytes < machine_.cache_bytes * machine_.threads / 2;
  // Neighbouring tasks go to one worker, and share their weights.
  workers.pool.for_each(static_cast<int>(blocks * method_.parts), [&](int task, int worker) {
    const int64_t image = task % blocks / method_.blocks;
    compute({problem_.advanced(operands.input, image * problem_.image_stride),
             output_of(operands).at(image * pixels, 0), rows, in_cache},
            units.piece(task % method_.blocks, method_.blocks), task / blocks, workers.scratch(worker));
  });
}

void Convolution::run_rows(const ConvOperands& operands, Range rows, float* scratch) const {
  const Range units{0, unit_count(rows.size())};
  const int64_t blocks = ceil_div(units.size(), units_per_block());
  for (int64_t task = 0; task < blocks * method_.parts; ++task) {
    compute({operands.input, output_of(operands), rows, false}, units.piece(task % blocks, blocks), task / blocks,
            scratch);
  }
}

}  // namespace tercel::cpu
