#include "backends/cpu/layers/layer.hpp"

namespace tercel::cpu {
namespace {

std::optional<Conversion> conversion_between(DataType from, DataType to) {
  if (from == DataType::Float32 && to == DataType::Float16) return Conversion::FloatToHalf;
  if (from == DataType::Float16 && to == DataType::Float32) return Conversion::HalfToFloat;
  if (from == DataType::UInt8 && to == DataType::Float32) return Conversion::ByteToFloat;
  return {};
}

class CastLayer final : public Layer {
 public:
  explicit CastLayer(const Site& site)
      : kernels_(site.kernels()),
        from_(site.step.reads[0]),
        to_(site.step.writes[0]),
        conversion_(conversion_between(from_.type, to_.type).value()),
        count_(element_count(to_.shape)) {
    site.step.kernel = "cast";
  }

  void run(const Call& call) const override {
    const int64_t lanes = kernels_.lanes;
    const auto convert_from = [&](int64_t first, int64_t vectors) {
      kernels_.convert(conversion_, call.at<std::byte>(Place(from_)) + first * size_of(from_.type),
                       call.at<std::byte>(Place(to_)) + first * size_of(to_.type), vectors);
    };
    call.workers.share(count_ / lanes, lanes,
                       [&](Range vectors, float* /*scratch*/) { convert_from(vectors.begin * lanes, vectors.size()); });
    convert_from(count_ - lanes, 1);  // The last vector overlaps the one before it.
  }

 private:
  const Kernels& kernels_;
  View from_;
  View to_;
  Conversion conversion_;
  int64_t count_;
};

}  // namespace

const LayerKind kCastLayer = {
    [](const Operator& op, const Types& inputs) {
      return op.as<Cast>() != nullptr && conversion_between(inputs[0].type, op.as<Cast>()->to);
    },
    [](const Node& /*node*/) { return OperandLayouts{{Layout::RowMajor}, Layout::RowMajor}; },
    [](const Site& site) -> std::unique_ptr<Layer> {
      const bool fits =
          site.kernels().convert != nullptr && element_count(site.step.writes[0].shape) >= site.kernels().lanes;
      return fits ? std::make_unique<CastLayer>(site) : kPlainLayer.make(site);
    },
};

}  // namespace tercel::cpu
