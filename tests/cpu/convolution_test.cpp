#include "backends/cpu/conv/convolution.hpp"

#include <map>
#include <tuple>

#include "cpu/kernel_test_support.hpp"

namespace tercel::cpu {
namespace {

constexpr float kUntouched = 12345;

/// A problem with its operands. Between the input's pixels lie NaNs, and between the output's a marker.
struct Case {
  ConvProblem problem;
  std::vector<float> input;
  std::vector<float> weights;
  std::vector<float> bias;
  std::vector<float> residual;
  std::vector<float> steps;  ///< With `zeros`, for a problem on bytes, whose real input and weights are those above.
  std::vector<float> zeros;

  [[nodiscard]] int64_t pixels() const { return problem.batch * problem.output_pixels(); }

  float& at(int64_t image, int64_t y, int64_t x, int64_t channel) {
    return input[image * problem.image_stride + y * problem.row_stride + x * problem.pitch +
                 channel * problem.channel_stride];
  }

  /// The definition, in double, as [pixel][filter].
  std::vector<double> expected() {
    const ConvProblem& p = problem;
    const int64_t depth = p.channels / p.groups;
    std::vector<double> all;
    for (int64_t pixel = 0; pixel < pixels(); ++pixel) {
      std::vector<double> sums(bias.begin(), bias.end());
      for (int64_t tap = 0, taps = p.taps(); tap < taps; ++tap) {
        const int64_t y = p.rows.source(pixel / p.output_width() % p.output_height(), tap / p.columns.size);
        const int64_t x = p.columns.source(pixel % p.output_width(), tap % p.columns.size);
        if (y < 0 || y >= p.height || x < 0 || x >= p.width) continue;
        for (int64_t filter = 0; filter < p.filters; ++filter) {
          const float* values = &at(pixel / p.output_pixels(), y, x, filter / (p.filters / p.groups) * depth);
          const float* own = &weights[filter * depth * taps + tap];
          double& sum = sums[filter];
          for (int64_t channel = 0; channel < depth; ++channel)
            sum += double{own[channel * taps]} * values[channel * p.channel_stride];
        }
      }
      const auto apply = [](const Function& f, double x) { return unary<double>(f.kind, f.alpha, f.beta, x); };
      for (int64_t filter = 0; filter < p.filters; ++filter) {
        const double value = apply(p.epilogue.first, sums[filter]);
        all.push_back(residual.empty() ? value
                                       : apply(p.epilogue.last, value + residual[pixel * p.residual_pitch + filter]));
      }
    }
    return all;
  }
};

class Convolutions : public OnEachInstructionSet {
 protected:
  /// Fills in the strides and the operands.
  Case make_case(ConvProblem p, bool planar = false) {
    p.channel_stride = planar ? p.height * p.width : 1;
    p.pitch = planar ? 1 : p.channels + between(0, 1) * between(1, 20);
    p.row_stride = p.width * p.pitch;
    p.image_stride = p.height * p.row_stride * (planar ? p.channels : 1);
    p.output_pitch = p.filters + between(0, 3);
    p.residual_pitch = p.filters + between(0, 3);
    const int64_t depth = p.channels / p.groups * p.taps();
    Case made{p, std::vector<float>(p.batch * p.image_stride, NAN),
              noise(p.filters * depth, 1 / std::sqrt(static_cast<float>(depth))), noise(p.filters)};
    int64_t index = 0;
    for (const float value : noise(p.batch * p.height * p.width * p.channels)) {
      const int64_t pixel = index / p.channels;
      made.at(pixel / p.width / p.height, pixel / p.width % p.height, pixel % p.width, index++ % p.channels) = value;
    }
    return made;
  }

  WindowAxis axis(int size, int stride, int dilation) {
    const int most = size > 1 || between(0, 4) == 0 ? size / 2 * dilation + 1 : 0;
    return {size, stride, dilation, between(0, most), between(0, most)};
  }

  /// Draws a size, a batch and an epilogue for `p`, and checks each algorithm.
  void check_at_random(ConvProblem p, bool planar = false) {
    const std::vector<Function> functions = {{},
                                             {.alpha = 0},
                                             {.alpha = 0, .beta = 1},
                                             {UnaryKind::LeakyRelu, 0.1F},
                                             {UnaryKind::Mish},
                                             {UnaryKind::Elu, 1}};
    p.batch = between(1, 2);
    p.height = p.rows.reach() + between(0, 8);
    p.width = p.columns.reach() + between(0, p.groups > 1 ? 30 : 14);
    p.epilogue = {functions[between(0, 5)], functions[between(0, 5)]};
    Case made = make_case(p, planar);
    if (between(0, 2) == 0) made.residual = noise(made.pixels() * made.problem.residual_pitch);
    check(made);
    if (!planar) check(made = on_bytes(std::move(made)));
  }

  /// Makes the operands whole numbers, often at the ends of their ranges.
  Case on_bytes(Case made) {
    ConvProblem& p = made.problem;
    p.bytes = true;
    const auto level = [&] { return static_cast<float>(std::clamp(between(-60, 315), 0, 255)); };
    std::generate_n(std::back_inserter(made.zeros), p.channels, level);
    for (int64_t i = 0; i < std::ssize(made.input); ++i) {
      if (i % p.pitch < p.channels) made.input[i] = level() - made.zeros[i % p.pitch];
    }
    made.steps.assign(p.filters, 0x1p-16F);
    for (float& weight : made.weights) weight = (level() - 128) * made.steps[0];
    return made;
  }

  void check(Case& made) {
    const std::vector<double> expected = made.expected();
    for (const ConvMethod& method : one_of_each(made.problem)) {
      const std::vector<float> actual = run(made, method);
      double error = 0;
      double norm = 0;
      for (size_t i = 0; i < expected.size(); ++i) {
        error += std::pow(actual[i] - expected[i], 2);
        norm += std::pow(expected[i], 2);
      }
      EXPECT_LE(std::sqrt(error), (method.rounds() ? 1e-3 : 1e-5) * std::sqrt(norm)) << to_string(method);
    }
  }

  /// Each algorithm, cut into tasks in one of its ways.
  std::vector<ConvMethod> one_of_each(const ConvProblem& problem) {
    std::map<std::tuple<ConvMethod::Algorithm, int, Arithmetic>, std::vector<ConvMethod>> kinds;
    for (const ConvMethod& method : methods_for(problem, machine_, true)) {
      kinds[{method.algorithm, method.form, method.arithmetic}].push_back(method);
    }
    std::vector<ConvMethod> chosen;
    chosen.reserve(kinds.size());
    for (const auto& [kind, methods] : kinds)
      chosen.push_back(methods[between(0, static_cast<int>(methods.size()) - 1)]);
    return chosen;
  }

  /// The output as [pixel][filter].
  std::vector<float> run(const Case& made, const ConvMethod& method) {
    const ConvProblem& p = made.problem;
    Arena arena;
    std::vector<float> weights = made.weights;
    std::vector<uint8_t> bytes(made.input.size(), 99);
    for (int64_t i = 0; p.bytes && i < std::ssize(bytes); ++i) {
      if (i % p.pitch < p.channels) bytes[i] = static_cast<uint8_t>(made.input[i] + made.zeros[i % p.pitch]);
    }
    for (float& weight : weights) weight /= p.bytes ? made.steps[0] : 1;
    const auto convolution = Convolution::make(
        p, method, {weights.data(), made.bias.data(), made.steps.data(), made.zeros.data()}, {machine_, arena, pool_});
    const void* const input = p.bytes ? static_cast<const void*>(bytes.data()) : made.input.data();
    const size_t scratch_floats = convolution->scratch_bytes() / sizeof(float);
    std::vector<float> scratch(scratch_floats * pool_.size(), NAN);
    std::vector<float> output(made.pixels() * p.output_pitch, kUntouched);
    convolution->run({input, output.data(), made.residual.empty() ? nullptr : made.residual.data()},
                     {pool_, reinterpret_cast<std::byte*>(scratch.data()), scratch_floats * sizeof(float)});
    std::vector<float> dense;
    for (int64_t i = 0; i < std::ssize(output); ++i) {
      if (i % p.output_pitch < p.filters) {
        dense.push_back(output[i]);
      } else if (output[i] != kUntouched) {
        ADD_FAILURE() << to_string(method) << " wrote outside its channels";
      }
    }
    return dense;
  }

 private:
  Machine machine_{GetParam(), size_t{1} << 20, 3};
  ThreadPool pool_{3};
};

TEST_P(Convolutions, ThreeByThree) {
  for (int trial = 0; trial < 24; ++trial) {
    const int stride = between(1, 2);
    check_at_random({.channels = between(1, 40),
                     .filters = between(0, 3) == 0 ? 16 * between(1, 5) : between(1, 70),
                     .rows = axis(3, stride, stride == 1 ? between(1, 3) : 1),
                     .columns = axis(3, stride, stride == 1 ? between(1, 3) : 1)});
  }
}

TEST_P(Convolutions, Pointwise) {
  for (int trial = 0; trial < 30; ++trial) {
    check_at_random({.channels = between(1, 100),
                     .filters = between(0, 1) == 0 ? 16 * between(1, 9) : between(1, 140),
                     .rows = axis(1, between(1, 2), 1),
                     .columns = axis(1, between(1, 2), 1)});
  }
}

TEST_P(Convolutions, AnyWindowGroupsAndPlanes) {
  for (int trial = 0; trial < 40; ++trial) {
    const int groups = between(1, 3);
    check_at_random({.channels = groups * between(1, 4),
                     .filters = groups * between(1, 20),
                     .groups = groups,
                     .rows = axis(between(1, 5), between(1, 3), between(1, 2)),
                     .columns = axis(between(1, 5), between(1, 3), between(1, 2))},
                    between(0, 1) == 0);
  }
}

TEST_P(Convolutions, Depthwise) {
  for (int trial = 0; trial < 40; ++trial) {
    const int channels = between(0, 1) == 0 ? 16 * between(1, 5) : between(2, 80);
    check_at_random({.channels = channels,
                     .filters = channels,
                     .groups = channels,
                     .rows = axis(between(1, 5), between(1, 2), between(1, 2)),
                     .columns = axis(2 * between(1, 3) - 1, between(1, 2), trial % 4 == 0 ? 2 : 1)});
  }
}

ConvProblem square(int size) {
  return {.channels = 32, .height = 8, .width = 8, .filters = 16, .rows = {size}, .columns = {size}};
}

TEST_P(Convolutions, AnOutlierChannelDoesNotTakeTheOthersBits) {
  for (const int size : {1, 3}) {
    Case made = make_case(square(size));
    for (int pixel = 0; pixel < 64; ++pixel) made.at(0, pixel / 8, pixel % 8, 5) *= 1e4F;
    for (int64_t i = 0; i < std::ssize(made.weights); ++i)
      made.weights[i] *= i / made.problem.taps() % 32 == 5 ? 1e-4F : 1;
    check(made);
  }
}

TEST_P(Convolutions, SumsOfAlignedVectorsDoNotOverflow) {
  for (const float level : {0.0F, 1e-10F, 255.0F, 1e12F}) {
    for (const int size : {1, 3}) {
      Case made = make_case(square(size));
      std::fill(made.input.begin(), made.input.end(), level);
      std::fill(made.weights.begin(), made.weights.end(), -1.0F);
      std::fill(made.bias.begin(), made.bias.end(), 0.0F);
      check(made);
    }
  }
}

TEST_P(Convolutions, LongSumsKeepTheirAccuracy) {
  Case made = make_case({.channels = 4000, .height = 2, .width = 3, .filters = 20});
  for (float& value : made.input) value = std::abs(value);
  check(made);
}

TEST_P(Convolutions, AnOddLastTermReadsNoStaleBits) {
  Case made = make_case({.channels = 5, .height = 3, .width = 32, .filters = 8, .rows = {3}, .columns = {3}});
  // The low half of this float is a NaN of float16.
  std::replace_if(made.input.begin(), made.input.end(), [](float x) { return !std::isnan(x); }, 0x1.00fffep0F);
  check(made);
}

TEST_P(Convolutions, HalfUsesSixteenBitsWhereTheProcessorHasThem) {
  const Case made = make_case({.channels = 256, .height = 20, .width = 20, .filters = 256});
  const std::string_view set = kernels().name;
  const Arithmetic expected = set.starts_with("neon-")                          ? Arithmetic::Float16
                              : set.starts_with("avx2") || set == "avx512-vnni" ? Arithmetic::Int16
                                                                                : Arithmetic::Float;
  const Machine machine{&kernels(), size_t{1} << 20, 1};
  EXPECT_EQ(methods_for(made.problem, machine, true).front().arithmetic, expected);
  EXPECT_EQ(methods_for(made.problem, machine, false).front().arithmetic, Arithmetic::Float);
}

TEST_P(Convolutions, APictureIsNeverRoundedToFloat16) {
  const Case made = make_case({.channels = 3, .height = 40, .width = 40, .filters = 32, .rows = {7}, .columns = {7}});
  EXPECT_FALSE(std::ranges::contains(methods_for(made.problem, {&kernels(), size_t{1} << 20, 1}, true),
                                     Arithmetic::Float16, &ConvMethod::arithmetic));
}

TEST_P(Convolutions, NanAndInfinityAreNeverHidden) {
  for (const float special : {NAN, INFINITY}) {
    for (const int size : {1, 3}) {
      Case made = make_case(square(size));
      if (std::isnan(special)) made.problem.epilogue.first = {.alpha = 0, .beta = 6};
      made.at(0, 0, 0, 7) = special;
      for (const ConvMethod& method : one_of_each(made.problem)) {
        const std::vector<float> output = run(made, method);
        for (int filter = 0; filter < 16; ++filter) EXPECT_FALSE(std::isfinite(output[filter])) << to_string(method);
      }
    }
  }
}

TERCEL_ON_EACH_INSTRUCTION_SET(Convolutions);

}  // namespace
}  // namespace tercel::cpu
