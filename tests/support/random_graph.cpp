#include <array>
#include <cmath>

#include "ops/conv.hpp"
#include "ops/movement.hpp"
#include "ops/pool.hpp"
#include "ops/resize.hpp"
#include "support/graphs.hpp"

namespace tercel::test {
namespace {

/// Every value is an image, so that any of them can feed any step.
class Grower {
 public:
  explicit Grower(Sketch& sketch) : s_(sketch) {
    images_.push_back(s_.input({s_.pick<int64_t>({1, 1, 2}), channels(), s_.between(1, 14), s_.between(1, 14)}));
  }

  void grow() {
    static constexpr std::array kSteps{
        &Grower::pointwise,     &Grower::pointwise, &Grower::spatial, &Grower::depthwise, &Grower::general_conv,
        &Grower::activate,      &Grower::activate,  &Grower::combine, &Grower::join,      &Grower::join,
        &Grower::slice,         &Grower::affine,    &Grower::pool,    &Grower::upsample,  &Grower::shuffle,
        &Grower::channels_last, &Grower::pad,       &Grower::gate,    &Grower::dense,     &Grower::transposed_conv};
    const Expr x = s_.chance(2) ? images_.back() : any();
    const Expr y = (this->*kSteps.at(s_.between(0, std::ssize(kSteps) - 1)))(x);
    if (y->size() <= 40'000) images_.push_back(y);
  }

  void finish() {
    std::vector<Expr> outputs;
    for (const Expr& image : images_) {
      if (!image->users.empty() && !s_.chance(10)) continue;
      outputs.push_back(
          s_.chance(3) ? image.reshape({image.dim(0), image.dim(1), image.dim(2) * image.dim(3)}).transpose({0, 2, 1})
                       : image);
    }
    s_.finish(outputs);
  }

 private:
  int64_t channels() { return s_.pick<int64_t>({1, 2, 3, 4, 7, 8, 16, 16, 24, 32, 50, 64}); }
  Expr any() { return images_[s_.between(0, std::ssize(images_) - 1)]; }

  /// An image that differs from x along `axis` at most.
  Expr partner(const Expr& x, size_t axis) {
    for (int attempt = 0; attempt < 6; ++attempt) {
      const Expr other = any();
      Shape shape = other.shape();
      if (axis < 4) shape[axis] = x.shape()[axis];
      if (shape == x.shape()) return other;
    }
    return s_.chance(4) ? s_.weights(x.shape()) : s_.conv(x, axis == 1 ? channels() : x.dim(1));
  }

  Expr pointwise(const Expr& x) { return s_.conv(x, channels()); }
  Expr spatial(const Expr& x) { return s_.conv(x, channels(), 1); }
  Expr depthwise(const Expr& x) {
    return s_.conv(x, x.dim(1), Window(2, WindowAxis::centred(s_.between(1, 2))), x.dim(1));
  }
  Expr general_conv(const Expr& x) {
    const int64_t groups = x.dim(1) % 2 == 0 && s_.chance(3) ? 2 : 1;
    const Window window{s_.window_axis(x.dim(2)), s_.window_axis(x.dim(3))};
    return s_.conv(x, groups * channels(), window, groups);
  }
  Expr transposed_conv(const Expr& x) {
    const int64_t filters = channels();
    const Expr kernel = s_.weights({x.dim(1), filters, 4, 3}, 1 / std::sqrt(static_cast<float>(x.dim(1))));
    return x.apply(ConvTranspose{{{4, 2, 1, 1, 1}, {3, 2, 1, 1, 0}}}, kernel, s_.weights({filters}));
  }
  Expr activate(const Expr& x) { return s_.chance(4) ? x * x.unary(UnaryKind::Sigmoid) : s_.activation(x); }
  Expr combine(const Expr& x) {
    const Expr other = partner(x, 4);
    return binary(s_.pick({BinaryKind::Add, BinaryKind::Add, BinaryKind::Add, BinaryKind::Max}), x, other);
  }
  Expr join(const Expr& x) {
    const auto axis = s_.pick<size_t>({1, 1, 1, 1, 0, 2, 3});
    std::vector<Expr> parts{x};
    for (int64_t more = s_.between(1, 3); more > 0; --more) {
      const Expr part = partner(x, axis);
      parts.insert(parts.begin() + s_.between(0, std::ssize(parts)), part);
    }
    return concat(parts, axis);
  }
  Expr slice(const Expr& x) {
    const auto axis = s_.pick<size_t>({1, 1, 1, 0, 2, 3});
    const int64_t size = x.shape()[axis];
    const int64_t start = s_.chance(2) ? size / 2 : s_.between(0, size - 1);
    const auto step = s_.pick<int64_t>({1, 1, 1, 2, -1});
    return x.slice(axis, start, step < 0 ? start + 1 : (size - start + step - 1) / step, step);
  }
  Expr affine(const Expr& x) {
    const Expr scaled = x * plus(s_.weights({x.dim(1), 1, 1}, 0.2F), 1);
    const Expr shift = s_.weights({x.dim(1), 1, 1});
    return s_.chance(2) ? shift - scaled : scaled + shift;
  }
  Expr pool(const Expr& x) {
    const PoolKind kind = s_.pick({PoolKind::Max, PoolKind::Max, PoolKind::Average});
    WindowAxis axis = WindowAxis::centred(s_.between(1, 3));
    axis.stride = s_.pick({1, 1, 2});
    return x.apply(Pool{kind, Window(2, axis)});
  }
  Expr upsample(const Expr& x) { return x.apply(Resize{Taps::repeating(x.dim(2), 2), Taps::repeating(x.dim(3), 2)}); }
  Expr shuffle(const Expr& x) {
    if (x.dim(2) % 2 == 0 && x.dim(3) % 2 == 0 && s_.chance(2)) return x.apply(SpaceToDepth{2, s_.chance(2)});
    if (x.dim(1) % 2 != 0) return x.transpose({0, 1, 3, 2});
    return x.reshape({x.dim(0), 2, x.dim(1) / 2, x.dim(2), x.dim(3)}).transpose({0, 2, 1, 3, 4}).reshape(x.shape());
  }
  Expr channels_last(const Expr& x) {
    const Expr shifted = x.move_axis(1, 3) + s_.weights({x.dim(1)});
    return (s_.chance(2) ? shifted.apply(Softmax{3}) : s_.activation(shifted)).move_axis(3, 1);
  }
  Expr pad(const Expr& x) {
    const Shape before{0, s_.chance(4) ? 3 : 0, s_.between(0, 2), s_.between(0, 2)};
    const PadMode mode = s_.pick({PadMode::Constant, PadMode::Constant, PadMode::Reflect, PadMode::Edge});
    return x.apply(Pad{before, {0, 0, 1, 0}, mode}, x.scalar(s_.chance(3) ? 0.5 : 0));
  }
  Expr gate(const Expr& x) {
    return x * s_.conv(x.reduce(ReduceKind::Mean, {2, 3}), x.dim(1)).unary(UnaryKind::Sigmoid);
  }
  Expr dense(const Expr& x) {
    const int64_t columns = s_.between(1, 12);
    const Expr product = matmul(x, s_.weights({x.dim(3), columns}, 1 / std::sqrt(static_cast<float>(x.dim(3)))));
    return product + s_.weights({columns});
  }

  Sketch& s_;
  std::vector<Expr> images_;
};

}  // namespace

void add_random_network(Sketch& sketch, int nodes) {
  Grower grower(sketch);
  for (int i = 0; i < nodes; ++i) grower.grow();
  grower.finish();
}

}  // namespace tercel::test
