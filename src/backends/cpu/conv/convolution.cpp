#include "backends/cpu/conv/convolution.hpp"

#include <fmt/core.h>

#include "backends/cpu/conv/algorithms.hpp"
#include "backends/cpu/kernels/winograd_forms.hpp"

namespace tercel::cpu {

std::string to_string(const ConvMethod& method) {
  using enum ConvMethod::Algorithm;
  const std::string algorithm = method.algorithm == Winograd
                                    ? fmt::format("winograd {0}x{0}", kWinogradForms[method.form].outputs)
                                    : (method.algorithm == Direct ? "direct" : "depthwise");
  return fmt::format("{}{}, {} blocks x {} parts", algorithm, method.int16 ? " int16" : "", method.blocks,
                     method.parts);
}

std::unique_ptr<Convolution> Convolution::make(const ConvProblem& problem, const ConvMethod& method,
                                               const ConvWeights& weights, const Workshop& workshop) {
  using enum ConvMethod::Algorithm;
  MakeConvolution* const make =
      method.algorithm == Winograd ? make_winograd : (method.algorithm == Direct ? make_direct : make_depthwise);
  return make(problem, method, weights, workshop);
}

void Convolution::run(const ConvOperands& operands, const Workers& workers) const {
  const Output output{operands.output, problem_.output_pitch, operands.residual, problem_.residual_pitch,
                      problem_.epilogue};
  const int64_t blocks = problem_.batch * method_.blocks;
  const int64_t pixels = problem_.output_pixels();
  const Range units{0, unit_count()};
  // Neighbouring tasks go to one worker, and share their weights.
  workers.pool.for_each(static_cast<int>(blocks * method_.parts), [&](int task, int worker) {
    const int64_t image = task % blocks / method_.blocks;
    compute({operands.input + image * problem_.image_stride, output.at(image * pixels, 0)},
            units.piece(task % method_.blocks, method_.blocks), task / blocks, workers.scratch(worker));
  });
}

}  // namespace tercel::cpu
