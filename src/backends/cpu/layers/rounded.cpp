#include "backends/cpu/layers/layer.hpp"
#include "ops/rounded_matmul.hpp"

namespace tercel::cpu {
namespace {

class RoundedLayer final : public Layer {
 public:
  static OperandLayouts layouts(const Node& /*node*/) { return {{Layout::RowMajor}, Layout::RowMajor}; }

  RoundedLayer(const RoundedMatMul& op, const Site& site)
      : multiply_(site.kernels().multiply_rounded),
        product_(op.product(site.step.reads[0].shape, site.step.reads[1].shape)),
        rows_(site.step.reads[0].shape[0] * product_.rows),
        a_(site.step.reads[0]),
        b_(site.step.reads[1]),
        c_(site.step.writes[0]) {
    site.step.kernel = "emulated";
  }

  void run(const Call& call) const override {
    RoundedProduct product = product_;
    product.a = call.at(a_);
    product.b = call.at(b_);
    product.c = call.at(c_);
    // All the rows take a strip of b while it is in the cache.
    call.workers.share(ceil_div(product.columns, kRoundedRun) * rows_, product.depth * kRoundedRun,
                       [&](Range runs, float* /*scratch*/) {
                         for (int64_t run = runs.begin; run < runs.end; ++run) {
                           const int64_t first = run / rows_ * kRoundedRun;
                           multiply_(product, run % rows_, first,
                                     static_cast<int>(std::min<int64_t>(kRoundedRun, product.columns - first)));
                         }
                       });
  }

 private:
  MultiplyRounded* multiply_;
  RoundedProduct product_;
  int64_t rows_;
  Place a_;
  Place b_;
  Place c_;
};

}  // namespace

const LayerKind kRoundedLayer = layer_kind<RoundedMatMul, RoundedLayer>();

}  // namespace tercel::cpu
