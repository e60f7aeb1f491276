// The last resort: an operator's own evaluation, on one thread. Unlike the other layers, it allocates.

#include "backends/cpu/layers/layer.hpp"
#include "base/fail.hpp"

namespace tercel::cpu {
namespace {

class PlainLayer final : public Layer {
 public:
  explicit PlainLayer(const Site& site) : step_(site.step) { site.step.kernel = "plain"; }

  void run(const Call& call) const override {
    const auto tensors_of = [&](const std::vector<View>& views) {
      std::vector<Tensor> tensors;
      tensors.reserve(views.size());
      for (const View& view : views) tensors.emplace_back(view.type, view.shape, call.at<std::byte>(Place(view)));
      return tensors;
    };
    const std::vector<Tensor> inputs = tensors_of(step_.reads);
    std::vector<Tensor> outputs = tensors_of(step_.writes);
    within(step_.name, [&] { step_.op->evaluate({inputs, outputs, call.frame}); });
  }

 private:
  Step step_;
};

}  // namespace

const LayerKind kPlainLayer = {
    [](const Operator& /*op*/, const Types& /*inputs*/) { return true; },
    [](const Node& /*node*/) { return OperandLayouts{{Layout::RowMajor}, Layout::RowMajor}; },
    [](const Site& site) -> std::unique_ptr<Layer> { return std::make_unique<PlainLayer>(site); },
};

}  // namespace tercel::cpu
