#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/model.hpp"
#include "ops/expr.hpp"
#include "ops/image_math.hpp"

namespace tercel::flow {

struct Size {
  int64_t height = 0;
  int64_t width = 0;

  bool operator==(const Size&) const = default;
};

/// How a two-frame model takes its frames and gives its flow.
class Recipe {
 public:
  /// Throws unless the model has two images as inputs, or one of both.
  explicit Recipe(const Model& model);

  /// The model's own size, or else the next multiple that it takes.
  [[nodiscard]] Size input_size(const Size& frame) const;
  /// Whether a frame is resized to that. If not, its last row and column are repeated.
  [[nodiscard]] bool stretches() const { return stretches_; }
  /// Without a canvas.
  [[nodiscard]] const ImageConversion& conversion() const { return conversion_; }

  /// From converted frames [N,C,H,W].
  [[nodiscard]] std::vector<Expr> inputs(const Expr& first, const Expr& second) const;
  /// [N,2,h,w] in the input's pixels, though it may have fewer.
  [[nodiscard]] Expr flow(const std::vector<Expr>& outputs) const;

 private:
  bool stacked_ = false;
  bool channels_last_ = false;
  bool stretches_ = false;
  std::optional<Size> fixed_;
  int64_t multiple_ = 1;
  ImageConversion conversion_;
  std::optional<size_t> output_;
  float scale_ = 1;
};

/// Whether the model says that it is for flow, or has inputs that only such a model would.
bool is_flow_model(const Model& model);

/// Bilinear, with the pixels' centres aligned.
Expr resized(const Expr& image, const Size& size);

}  // namespace tercel::flow
