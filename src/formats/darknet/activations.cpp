#include "base/fail.hpp"
#include "base/log.hpp"
#include "formats/darknet/network.hpp"

namespace tercel::darknet {

std::string activate(ModelBuilder& builder, const std::string& x, const Section& section, std::string_view fallback) {
  const std::string name = section.text("activation", fallback);
  // The line `outer` x, bent to the slope `inner` between two knees.
  const auto bent = [&](float low, float high, float inner, float outer, float offset) {
    return builder.add("Add",
                       {builder.affine(builder.clip(x, low, high), inner - outer, offset), builder.affine(x, outer)});
  };

  if (name == "linear") return x;
  if (name == "leaky" || name == "revleaky") return builder.add("LeakyRelu", {x}, {{"alpha", 0.1F}});
  if (name == "relie") return builder.add("LeakyRelu", {x}, {{"alpha", 0.01F}});
  if (name == "logistic") return builder.add("Sigmoid", {x});
  if (name == "loggy") return builder.affine(builder.add("Sigmoid", {x}), 2, -1);
  if (name == "tanh") return builder.add("Tanh", {x});
  if (name == "swish") return builder.swish(x);
  if (name == "mish") return builder.mish(x);
  if (name == "gelu") return builder.gelu_tanh(x);
  if (name == "elu") return builder.add("Elu", {x});
  if (name == "selu") return builder.add("Selu", {x}, {{"alpha", 1.6732F}, {"gamma", 1.0507F}});
  if (name == "relu6") return builder.clip(x, 0, 6);
  if (name == "hardtan") return builder.clip(x, -1, 1);
  if (name == "lhtan") return bent(0, 1, 1, 0.001F, 0);
  if (name == "plse") return bent(-4, 4, 0.125F, 0.01F, 0.5F);
  if (name == "ramp") return builder.add("Add", {builder.add("Relu", {x}), builder.affine(x, 0.1F)});
  if (name == "hard_mish") {
    return builder.add("Mul", {x, builder.add("HardSigmoid", {x}, {{"alpha", 0.5F}, {"beta", 1.0F}})});
  }
  require(name != "stair" && !name.starts_with("normalize_channels"), "the activation {} is not supported", name);
  if (name != "relu") {
    log::warning("{}: the unknown activation '{:.40}' is read as relu, as Darknet reads it", section.place(), name);
  }
  return builder.add("Relu", {x});
}

}  // namespace tercel::darknet
