#pragma once

#include "graph/operator.hpp"

namespace tercel {

/// (scenes [N,kSceneFloats], textures UInt8 [T,512,512,4]): two RGB frames [N,3,H,W] and the flow [N,2,H,W].
struct RenderPair {
  int64_t height = 0;
  int64_t width = 0;

  static std::string_view name() { return "RenderPair"; }
  [[nodiscard]] std::string attributes() const;
  [[nodiscard]] Types infer(const Types& inputs) const;
  void evaluate(const Evaluation& evaluation) const;
};

}  // namespace tercel
