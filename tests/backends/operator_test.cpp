#include <algorithm>

#include "backends/suite.hpp"
#include "base/numbers.hpp"
#include "ops/conv.hpp"
#include "ops/cost_volume.hpp"
#include "ops/detect_boxes.hpp"
#include "ops/image_to_tensor.hpp"
#include "ops/movement.hpp"
#include "ops/pool.hpp"
#include "ops/resize.hpp"
#include "ops/sample.hpp"

namespace tercel::test {
namespace {

using Outputs = std::vector<Expr>;

int64_t any_channels(Sketch& s) { return s.pick<int64_t>({1, 3, 8, 13, 16, 32, 48, 64, 85, 128}); }

Expr image(Sketch& s, int64_t depth, int64_t largest = 24) {
  return s.input({s.pick<int64_t>({1, 1, 1, 2}), depth, s.between(1, largest), s.between(1, largest)});
}

Expr with_any_epilogue(Sketch& s, Expr y) {
  if (s.chance(2)) y = s.activation(y);
  if (s.chance(3)) y = y + s.input(y.shape());
  return s.chance(4) ? s.activation(y) : y;
}

Shape any_shape(Sketch& s) {
  Shape shape(s.between(1, 5));
  for (int64_t& size : shape) size = s.between(1, 6);
  shape[s.between(0, std::ssize(shape) - 1)] = s.between(2, 70);
  return shape;
}

/// An input whose strides are not row-major.
Expr permuted_input(Sketch& s, const Shape& shape) {
  const size_t axis = s.between(0, std::ssize(shape) - 1);
  Shape stored = shape;
  stored.erase(stored.begin() + axis);
  stored.push_back(shape[axis]);
  return s.input(stored).move_axis(shape.size() - 1, axis);
}

TEST_P(EveryBackend, Convolutions) {
  check(80, [](Sketch& s) -> Outputs {
    const auto groups = s.pick<int64_t>({1, 1, 1, 2, 3});
    const Expr x = image(s, groups * any_channels(s), 16);
    const Window window{s.window_axis(x.dim(2)), s.window_axis(x.dim(3))};
    return {with_any_epilogue(s, s.conv(x, groups * any_channels(s), window, groups))};
  });
}

TEST_P(EveryBackend, CommonConvolutions) {
  check(60, [](Sketch& s) -> Outputs {
    WindowAxis axis = WindowAxis::centred(s.between(0, 1));
    axis.stride = s.pick({1, 1, 1, 2});
    if (s.chance(5)) axis = {3, 1, 4, 4, 4};
    const Expr x = image(s, any_channels(s), 44);
    return {with_any_epilogue(s, s.conv(x, any_channels(s), Window(2, axis)))};
  });
}

TEST_P(EveryBackend, DepthwiseConvolutions) {
  check(60, [](Sketch& s) -> Outputs {
    Expr x = image(s, any_channels(s));
    if (s.chance(2)) x = s.activation(s.conv(x, any_channels(s)));
    const Window window = s.chance(2) ? Window{s.window_axis(x.dim(2)), s.window_axis(x.dim(3))}
                                      : Window(2, {3, s.between(1, 2), 1, 1, 1});
    const Expr y = with_any_epilogue(s, s.conv(x, x.dim(1) * s.pick({1, 1, 1, 2}), window, x.dim(1)));
    return {s.chance(2) ? with_any_epilogue(s, s.conv(y, any_channels(s))) : y};
  });
}

TEST_P(EveryBackend, TransposedConvolutions) {
  check(60, [](Sketch& s) -> Outputs {
    const auto groups = s.pick<int64_t>({1, 1, 3});
    const Expr x = image(s, groups * s.between(1, 20), 9);
    Window window{s.window_axis(100), s.window_axis(100)};
    for (WindowAxis& axis : window)
      axis.pad_after = std::min(axis.pad_after - s.between(0, 2), axis.reach() - axis.pad_before - 1);
    const int64_t filters = s.between(1, 20);
    const Expr kernel = s.weights({x.dim(1), filters, window[0].size, window[1].size}, 0.2F);
    return {with_any_epilogue(s, x.apply(ConvTranspose{window, groups}, kernel, s.weights({filters * groups})))};
  });
}

TEST_P(EveryBackend, FocusStems) {
  check(12, [](Sketch& s) -> Outputs {
    const Expr x =
        s.input({1, s.between(1, 4), 2 * s.between(2, 20), 2 * s.between(2, 20)}).apply(SpaceToDepth{2, s.chance(2)});
    const Window window{s.window_axis(x.dim(2)), s.window_axis(x.dim(3))};
    return {s.conv(x, 16, window)};
  });
}

TEST_P(EveryBackend, Pools) {
  check(60, [](Sketch& s) -> Outputs {
    const Expr x = image(s, any_channels(s));
    Pool pool{s.pick({PoolKind::Max, PoolKind::Average})};
    for (int axis = 0; axis < 2; ++axis) {
      const int64_t size = s.between(1, 5);
      pool.window.push_back({size, s.between(1, 3), 1, s.between(0, size - 1), size - 1});
    }
    if (s.chance(2))
      pool.counted_padding = {{pool.window[0].pad_before, 0}, {pool.window[1].pad_before, pool.window[1].pad_after}};
    return {x.apply(pool)};
  });
}

TEST_P(EveryBackend, Resizes) {
  check(30, [](Sketch& s) -> Outputs {
    const Expr x = image(s, any_channels(s), 12);
    const auto taps = [&](int64_t size) {
      if (s.chance(3)) return Taps::repeating(size, s.between(1, 3));
      Taps table{s.pick<int64_t>({1, 2, 4})};
      table.weights = values_of<float>(s.noise({table.count * s.between(1, 20)}));
      for (size_t i = 0; i < table.weights.size(); ++i)
        table.sources.push_back(static_cast<int32_t>(s.between(0, size - 1)));
      return table;
    };
    return {x.apply(Resize{taps(x.dim(2)), taps(x.dim(3))})};
  });
}

TEST_P(EveryBackend, FlowOperators) {
  check(24, [](Sketch& s) -> Outputs {
    const Expr x = image(s, any_channels(s), 14);
    const Outside outside = s.pick({Outside::Zeros, Outside::Border});
    // Coordinates that every precision holds exactly.
    const auto coarse = [&](const Shape& shape) {
      return s.input(convert(convert(s.noise(shape), DataType::Float16), DataType::Float32));
    };
    const Expr warped = x.apply(Warp{outside, 2.5F, -1}, coarse({x.dim(0), 2, x.dim(2), x.dim(3)}));
    const GridSample sample{s.pick({Interpolation::Linear, Interpolation::Linear, Interpolation::Cubic}), outside,
                            s.chance(2)};
    const Expr costs = x.apply(CostVolume{s.pick<int64_t>({1, 3, 4})}, s.input(x.shape()));
    return {warped, x.apply(sample, coarse({x.dim(0), 5, 7, 2})), costs.unary(UnaryKind::LeakyRelu, 0.1F)};
  });
}

TEST_P(EveryBackend, Elementwise) {
  check(60, [](Sketch& s) -> Outputs {
    const Shape shape = any_shape(s);
    const auto operand = [&] {
      Shape own = shape;
      for (int64_t& size : own) size = s.chance(3) ? 1 : size;
      return s.chance(4) ? s.weights(own) : permuted_input(s, own);
    };
    const Expr a = operand();
    const Expr b = permuted_input(s, shape);
    const Expr positive = plus(b.unary(UnaryKind::Abs), 0.5);
    using enum BinaryKind;
    return {binary(s.pick({Add, Sub, Mul, Min, Max}), a, b),
            b - a,
            a / positive,
            binary(Pow, positive, a.unary(UnaryKind::Tanh)),
            s.activation(times(b, 4)),
            positive.unary(s.pick({UnaryKind::Sqrt, UnaryKind::Exp, UnaryKind::Log, UnaryKind::Erf, UnaryKind::Neg}))};
  });
}

TEST_P(EveryBackend, Reductions) {
  check(60, [](Sketch& s) -> Outputs {
    const Expr x = plus(permuted_input(s, any_shape(s)), 1);
    const size_t axis = s.between(0, std::ssize(x.shape()) - 1);
    Axes axes = all_axes(x.rank());
    std::erase_if(axes, [&](size_t other) { return other != axis && s.chance(2); });
    const ReduceKind kind = s.pick({ReduceKind::Sum, ReduceKind::Mean, ReduceKind::Max, ReduceKind::Min});
    return {x.reduce(kind, axes), x.apply(Softmax{axis}), x.apply(Normalise{axis, 0.01F})};
  });
}

TEST_P(EveryBackend, MatrixProducts) {
  check(50, [](Sketch& s) -> Outputs {
    const int64_t batch = s.between(1, 3);
    const int64_t depth = s.between(1, 150);
    const Expr a = permuted_input(s, {s.between(1, 2), batch, s.between(1, 40), depth});
    const Shape right{s.chance(2) ? 1 : batch, depth, s.between(1, 90)};
    const Expr product =
        times(matmul(a, s.chance(2) ? s.weights(right) : permuted_input(s, right)), s.chance(2) ? 1 : 0.25);
    return {with_any_epilogue(s, product + s.weights({right[2]}))};
  });
}

TEST_P(EveryBackend, KeepsNotANumber) {
  check(12, [](Sketch& s) -> Outputs {
    Tensor elements = s.noise({1, 16, 5, 5});
    elements.data<float>()[s.between(0, elements.size() - 1)] = NAN;
    const Expr x = s.input(elements);
    if (options().device == "cuda" && is_half()) return {x};  // There it is an error, as an overflow is.
    return {s.activation(x), x.apply(Pool{PoolKind::Max, Window(2, WindowAxis::centred(1))}),
            s.activation(s.conv(x, 16)), binary(BinaryKind::Max, x, x.scalar(0)), x.reduce(ReduceKind::Max, {1})};
  });
}

TEST_P(EveryBackend, Casts) {
  check(10, [](Sketch& s) -> Outputs {
    const Tensor values = s.noise(any_shape(s), 50);
    return {s.input(values).cast(DataType::Float16),
            s.input(convert(values, DataType::Float16)).cast(DataType::Float32),
            s.input(convert(values, DataType::UInt8)).cast(DataType::Float32)};
  });
}

TEST_P(EveryBackend, ReplacesNans) {
  check(4, [](Sketch& s) -> Outputs {
    const Expr x = s.input(any_shape(s)).unary(UnaryKind::Sqrt);
    return {where(equal(equal(x, x), x.scalar(0).cast(DataType::Bool)), x.scalar(-2), x)};
  });
}

TEST_P(EveryBackend, ConvertsFramesOfAnySize) {
  for (unsigned seed = 0; seed < seeds(20); ++seed) {
    Sketch s(seed);
    const Canvas canvas{static_cast<int>(s.between(1, 70)), static_cast<int>(s.between(1, 70)),
                        s.pick({Fit::Stretch, Fit::TopLeft, Fit::Centre, Fit::CentreTruncated, Fit::CentreCrop}),
                        0.875F};
    const ImageConversion conversion{canvas,
                                     s.pick({ChannelOrder::Rgb, ChannelOrder::Bgr, ChannelOrder::Grey}),
                                     114,
                                     {0.01F, 0.02F, 0.005F},
                                     {-1, 0, 1}};
    const Expr x(s.graph, s.graph.add(ImageToTensor{conversion}, {}));
    s.finish({s.chance(2) ? x : s.conv(x, 16, 1)});
    Runner runner(engine_for(s).state().network());
    for (int frame = 0; frame < 4; ++frame) {
      ImageView view{nullptr, static_cast<int>(s.between(1, 200)), static_cast<int>(s.between(1, 200)), 0,
                     static_cast<PixelFormat>(s.between(0, 6))};
      if (is_yuv(view.format)) view.width += view.width % 2;
      const int row = view.width * bytes_per_pixel(view.format);
      view.stride = row + s.between(0, 9);
      std::vector<uint8_t> pixels(view.stride * (view.height - 1) + row);
      for (uint8_t& level : pixels) level = static_cast<uint8_t>(s.between(0, 255));
      view.pixels = pixels.data();
      view.chroma = view.pixels + view.height / 2 * view.stride;  // Any bytes will do.
      ASSERT_LE(worst_error(runner.run({}, {view}), evaluate(s.graph, {}, {view})), tolerance()) << "seed " << seed;
    }
  }
}

TEST_P(EveryBackend, DetectsBoxes) {
  for (unsigned seed = 0; seed < seeds(30); ++seed) {
    Sketch s(seed);
    DetectBoxes op{.selection = {{64, 64, Fit::Centre},
                                 s.pick({Overlap::None, Overlap::Iou, Overlap::DistanceIou}),
                                 0.6F,
                                 s.pick({5, 300, 3000})}};
    Values heads;
    for (int64_t count = s.between(1, 3); count > 0; --count) {
      op.heads.push_back({.coding = s.pick({BoxCoding::GridExp, BoxCoding::GridSquared}),
                          .box_logits = true,
                          .stride_x = 4,
                          .stride_y = 4,
                          .scale_xy = 1.1F,
                          .anchor_width = {9, 14, 20},
                          .anchor_height = {12, 8, 20},
                          .objectness_column = s.pick({4, -1}),
                          .objectness_logits = true,
                          .score_column = 5,
                          .classes = static_cast<int>(s.between(2, 20)),
                          .class_squash = s.pick({Squash::Sigmoid, Squash::Softmax}),
                          .best_class_only = s.chance(3)});
      heads.push_back(
          permuted_input(s, {s.between(1, 3), s.between(1, 12), s.between(1, 12), op.heads.back().classes + 5}));
    }
    s.graph.set_outputs(s.graph.add_node(make_operator(op), heads));
    const Frame frame{{nullptr, 320, 200, 960}, s.pick({0.05F, 0.4F, 0.999F}), 0.45F};
    // Scores a rounding error apart may come in either order, so the boxes are compared by their numbers.
    const auto found = [](std::span<const Tensor> outputs) {
      const int64_t count = *outputs[1].data<int32_t>();
      Tensor rows = gather_elements(outputs[0], Strided::row_major({count, outputs[0].shape()[1]}));
      const std::span boxes(reinterpret_cast<FoundBox*>(rows.data<float>()), count);
      EXPECT_TRUE(std::ranges::is_sorted(boxes, std::greater(), &FoundBox::score));
      std::ranges::sort(boxes, {}, [](const FoundBox& box) { return std::pair(box.number, box.label); });
      return std::vector{rows};
    };
    Runner runner(engine_for(s).state().network());
    ASSERT_LE(worst_error(found(runner.run(s.inputs, frame)), found(evaluate(s.graph, s.inputs, frame))), 1e-5)
        << "seed " << seed;
  }
}

}  // namespace
}  // namespace tercel::test
