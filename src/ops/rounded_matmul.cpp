#include "ops/rounded_matmul.hpp"

#include <algorithm>

#include "ops/matmul.hpp"
#include "ops/support.hpp"

namespace tercel {

std::string RoundedMatMul::attributes() const {
  return fmt::format("e{}m{}{}{} rounding {} seed {}", format.exponent_bits, format.fraction_bits,
                     format.flush_subnormals ? " flushing" : "", format.saturate ? " saturating" : "",
                     static_cast<int>(rounding), seed);
}

Types RoundedMatMul::infer(const Types& inputs) {
  Types outputs = MatMul::infer(inputs);
  expect_rank(inputs[0], 3);
  require(inputs[0].type == DataType::Float32 && inputs[0].shape[0] == inputs[1].shape[0],
          "expected equal batches of float32");
  return outputs;
}

void RoundedMatMul::evaluate(const Evaluation& evaluation) const {
  constexpr int kRun = 64;
  const Tensor& a = evaluation.inputs[0];
  RoundedProduct work = product(a.shape(), evaluation.inputs[1].shape());
  work.a = a.data<float>();
  work.b = evaluation.inputs[1].data<float>();
  work.c = evaluation.outputs[0].data<float>();
  for (int64_t row = 0; row < a.shape()[0] * work.rows; ++row) {
    for (int64_t first = 0; first < work.columns; first += kRun) {
      work.compute<kRun>(row, first, static_cast<int>(std::min<int64_t>(kRun, work.columns - first)));
    }
  }
}

int64_t RoundedMatMul::flops(const Types& inputs, const Types& outputs) { return MatMul::flops(inputs, outputs); }

}  // namespace tercel
