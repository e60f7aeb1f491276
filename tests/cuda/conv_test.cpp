// Every variant that the tuner may pick, against plain loops. Inputs lie among NaNs and outputs among guard values.

#include "backends/cuda/kernels/conv.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "backends/cuda/driver.hpp"
#include "base/numbers.hpp"
#include "cuda/gpu_test.hpp"
#include "ops/unary_math.hpp"

namespace tercel::cuda {
namespace {

using Kind = Activation::Kind;

enum class Output : uint8_t { Slice, Misaligned, Planar, Siblings, Upsampled };

enum class Type : uint8_t { Fp32, Half, Int8 };

struct Layer {
  const char* name;
  int batch, height, width, inputs, outputs;
  Slide rows, columns;
  int groups = 1;
  Activation before;
  bool residual = false;
  Output output = Output::Slice;
};

constexpr Slide kPoint{};
constexpr Slide kSame{3, 1, 1, 1};
constexpr Slide kHalving{3, 2, 1, 1};

const std::vector<Layer> kLayers{
    {"pointwise", 1, 19, 19, 200, 136, kPoint, kPoint, 1, {Kind::Mish}},
    {"pointwise_siblings", 2, 9, 11, 64, 72, kPoint, kPoint, 1, {Kind::Silu}, false, Output::Siblings},
    {"pointwise_planar", 2, 13, 7, 40, 85, kPoint, kPoint, 1, {Kind::Sigmoid}, false, Output::Planar},
    {"pointwise_upsampled", 1, 10, 10, 24, 32, kPoint, kPoint, 1, {Kind::Leaky, 0.1F}, false, Output::Upsampled},
    {"pointwise_strided", 1, 14, 14, 72, 40, {1, 2}, {1, 2}},
    {"many_tiles", 1, 210, 203, 8, 40, kSame, kSame, 1, {Kind::Clamp, 0, 1}, true},
    {"many_tiles_streamed", 1, 150, 150, 328, 8, kPoint, kPoint},
    {"dense_layer", 1, 1, 1, 784, 10, kPoint, kPoint},
    {"residual", 1, 19, 21, 136, 128, kSame, kSame, 1, {Kind::Mish}, true},
    {"ragged", 2, 7, 16, 81, 2, kSame, kSame, 1, {}, true, Output::Misaligned},
    {"strided", 1, 37, 38, 32, 64, kHalving, kHalving, 1, {Kind::HardSwish, 0.2F, 0.5F}},
    {"dilated", 1, 20, 33, 48, 32, {3, 1, 4, 4}, {3, 1, 2, 2}},
    {"unpadded", 1, 12, 17, 20, 24, {5, 2}, {2, 3}},
    {"stem", 2, 45, 70, 3, 48, {7, 2, 1, 3}, {7, 2, 1, 3}, 1, {Kind::Clamp, 0, INFINITY}},
    {"grey_stem", 1, 28, 28, 1, 5, kSame, {3, 1, 2, 0}},
    {"grouped", 1, 9, 9, 24, 36, kSame, kSame, 4},
    {"depthwise", 2, 15, 13, 48, 48, kHalving, kSame, 48, {Kind::Clamp, 0, 6}, true},
    {"depthwise_5", 1, 9, 9, 16, 16, {5, 1, 1, 2}, {5, 1, 1, 2}, 16},
    {"depthwise_7", 1, 9, 10, 32, 32, {7, 1, 1, 3}, {7, 1, 1, 3}, 32},
    {"depthwise_ragged", 1, 8, 9, 58, 58, kSame, kSame, 58, {}, false, Output::Misaligned},
    {"channel_multiplier", 1, 8, 9, 6, 18, kSame, kSame, 6},
};

int slid(const Slide& axis, int size) {
  return (size + 2 * axis.pad - (axis.size - 1) * axis.dilation - 1) / axis.stride + 1;
}

double activate(const Activation& activation, double x) {
  constexpr std::array kDefinitions{UnaryKind::Identity, UnaryKind::Clip,    UnaryKind::LeakyRelu, UnaryKind::Silu,
                                    UnaryKind::Mish,     UnaryKind::Sigmoid, UnaryKind::HardSwish};
  return unary<double>(kDefinitions.at(static_cast<size_t>(activation.kind)), activation.alpha, activation.beta, x);
}

/// An image among other values, on the host and on the device.
struct TestImage {
  Image image;
  int first = 0;
  std::vector<float> values;
  Tensor stored;
  DeviceMemory memory;

  TestImage(Type type, int batch, int height, int width, int channels, Output layout, float around) {
    const int pitch = round_up(channels, 16) + 32;
    first = layout == Output::Misaligned ? 3 : 16;
    image = {nullptr,  type == Type::Half,     false,         batch, height, width,
             channels, height * width * pitch, width * pitch, pitch};
    image.bytes = type == Type::Int8;
    if (layout == Output::Planar)
      image = {nullptr, false, false, batch, height, width, channels, height * width * pitch, width, 1, height * width};
    values.assign(batch * image.batch_stride, around);
    memory = allocate_on_device(values.size() * image.element_bytes());
    image.data = memory.get() + first * image.element_bytes();
    image = with_alignment(image);
  }

  float& at(int n, int y, int x, int c) {
    return values[first + n * image.batch_stride + y * image.row_stride + x * image.pixel_stride +
                  c * image.channel_stride];
  }

  template <typename Value>
  void fill(Value value) {
    for (int pixel = 0; pixel < image.batch * image.height * image.width; ++pixel) {
      const int n = pixel / image.width / image.height;
      const int y = pixel / image.width % image.height;
      for (int c = 0; c < image.channels; ++c) at(n, y, pixel % image.width, c) = value(n, y, pixel % image.width, c);
    }
  }

  void store() {
    stored = make_tensor({std::ssize(values)}, values,
                         image.bytes  ? DataType::UInt8
                         : image.half ? DataType::Float16
                                      : DataType::Float32);
  }
  void upload(const Stream& stream) { stream.copy(memory.get(), stored.data(), stored.byte_size()); }
};

class ConvVariants : public GpuTest, public testing::WithParamInterface<std::tuple<Layer, Type>> {
 protected:
  /// Float16 holds these exactly, yet in float32 they have more bits than TF32.
  float draw(float scale) {
    const float value = std::uniform_real_distribution<float>(-1, 1)(random_);
    return scale * (half_ ? std::round(value * 256) / 256 : value);
  }
  float draw_byte() { return static_cast<float>(random_() % 256); }

  // What bytes stand for.
  static constexpr float kFilterStep = 0x1p-17F;
  static constexpr float kStep = 1.0F / 64;
  static constexpr float kZero = 100;

  /// The epilogue's result in NHWC order.
  std::vector<float> expect(const Convolution& conv, TestImage& input, TestImage& residual) const {
    const int inputs = layer_.inputs / layer_.groups;
    const int taps = conv.taps();
    std::vector<float> result;
    for (int pixel = 0; pixel < layer_.batch * conv.height * conv.width; ++pixel) {
      const int n = pixel / conv.width / conv.height;
      const int y = pixel / conv.width % conv.height;
      const int x = pixel % conv.width;
      for (int k = 0; k < layer_.outputs; ++k) {
        double sum = bias_[k];
        for (int tap = 0; tap < taps; ++tap) {
          const int row = y * conv.rows.stride - conv.rows.pad + tap / conv.columns.size * conv.rows.dilation;
          const int column =
              x * conv.columns.stride - conv.columns.pad + tap % conv.columns.size * conv.columns.dilation;
          if (row < 0 || row >= layer_.height || column < 0 || column >= layer_.width) continue;
          const float* values = &input.at(n, row, column, k / (layer_.outputs / layer_.groups) * inputs);
          const float* weights = &weights_[k * inputs * taps + tap];
          const float* zeros = &zeros_[k / (layer_.outputs / layer_.groups) * inputs];
          for (int c = 0; c < inputs; ++c)
            sum += double{values[c] - zeros[c]} * weights[c * taps] * (bytes_ ? kFilterStep : 1);
        }
        sum = activate(layer_.before, sum);
        const double added = bytes_ ? (residual.at(n, y, x, k) - kZero) * kStep : residual.at(n, y, x, k);
        if (layer_.residual) sum = activate(conv.epilogue.after, sum + added);
        result.push_back(conv.epilogue.output_levels.scales != nullptr ? std::clamp(sum / kStep + kZero, 0.0, 255.0)
                                                                       : sum);
      }
    }
    return result;
  }

  /// The first element that differs from `expected.values`, or an empty text.
  std::string mismatch(TestImage& expected, const Stream& stream) const {
    Tensor found(expected.stored.type(), expected.stored.shape());
    stream.copy(found.data(), expected.memory.get(), found.byte_size());
    stream.wait();
    found = convert(found, DataType::Float32);
    const float* got = found.data<float>();
    const float* wanted = expected.values.data();
    const float tolerance = expected.image.half ? 6e-4F : 1e-5F;
    for (int64_t i = 0, size = found.size(); i < size; ++i) {
      if (expected.image.bytes && fabsf(got[i] - wanted[i]) < 0.51F) continue;
      if (got[i] == wanted[i] || fabsf(got[i] - wanted[i]) <= tolerance * (1 + fabsf(wanted[i]))) continue;
      return fmt::format("element {} is {}, not {}", i, got[i], wanted[i]);
    }
    return {};
  }

  const Layer& layer_ = std::get<0>(GetParam());
  Type type_ = std::get<1>(GetParam());
  bool half_ = type_ != Type::Fp32;
  bool bytes_ = type_ == Type::Int8;
  std::vector<float> zeros_;
  std::mt19937 random_{7};
  std::vector<float> weights_;
  std::vector<float> bias_;
};

TEST_P(ConvVariants, MatchPlainLoopsAndKeepToTheirChannels) {
  const Device device = Device::open();
  const Stream stream;
  std::vector<DeviceMemory> tables;
  const auto to_device = [&]<typename T>(const std::vector<T>& values) {
    std::byte* memory = tables.emplace_back(allocate_on_device(values.size() * sizeof(T))).get();
    stream.copy(memory, values.data(), values.size() * sizeof(T));
    return reinterpret_cast<const T*>(memory);
  };
  const auto uniform = [&](float value) { return to_device(std::vector(bias_length(layer_.outputs), value)); };
  Convolution conv{{},
                   layer_.rows,
                   layer_.columns,
                   layer_.groups,
                   slid(layer_.rows, layer_.height),
                   slid(layer_.columns, layer_.width),
                   layer_.outputs};
  weights_.resize(layer_.outputs * layer_.inputs / layer_.groups * conv.taps());
  for (float& weight : weights_) weight = bytes_ ? draw_byte() - 128 : draw(0.125F);
  zeros_.resize(bias_length(layer_.inputs));
  for (float& zero : zeros_) zero = bytes_ ? draw_byte() : 0;
  bias_.resize(bias_length(layer_.outputs));
  for (int k = 0; k < layer_.outputs; ++k) bias_[k] = draw(1);
  const float* plain = to_device(weights_);

  TestImage input(type_, layer_.batch, layer_.height, layer_.width, layer_.inputs, Output::Slice, bytes_ ? 200 : NAN);
  TestImage residual(type_, layer_.batch, conv.height, conv.width, layer_.outputs, Output::Slice, bytes_ ? 200 : NAN);
  for (TestImage* operand : {&input, &residual}) {
    operand->fill([&](int, int, int, int) { return bytes_ ? draw_byte() : draw(1); });
    operand->store();
    operand->upload(stream);
  }
  conv.input = input.image;
  conv.epilogue = {to_device(bias_), layer_.before};
  if (bytes_) {
    conv.input_zeros = to_device(zeros_);
    conv.offsets.table = to_device(tabulate_offsets(conv, weights_.data(), zeros_.data()));
    conv.epilogue.steps = uniform(kFilterStep);
    conv.epilogue.residual_reals = {uniform(kStep), uniform(-kZero * kStep)};
    if (layer_.output != Output::Planar)
      conv.epilogue.output_levels = {uniform(1 / (255 * kStep)), uniform(kZero / 255)};
  }
  if (layer_.residual) {
    conv.epilogue.residual = residual.image;
    conv.epilogue.after = {Kind::Leaky, 0.5F};
  }
  const std::vector<float> expected = expect(conv, input, residual);

  const PinnedMemory overflow = allocate_pinned(1);
  const int repeat = layer_.output == Output::Upsampled ? 2 : 1;
  const std::vector<int> starts =
      layer_.output == Output::Siblings ? std::vector{0, 24, layer_.outputs} : std::vector{0, layer_.outputs};
  std::vector<TestImage> outputs;
  for (size_t i = 0; i + 1 < starts.size(); ++i) {
    TestImage& output = outputs.emplace_back(type_, layer_.batch, conv.height * repeat, conv.width * repeat,
                                             starts[i + 1] - starts[i], layer_.output, 77.0F);
    output.store();
    output.fill([&](int n, int y, int x, int c) {
      return expected[((n * conv.height + y / repeat) * conv.width + x / repeat) * layer_.outputs + starts[i] + c];
    });
    output.image.overflow = reinterpret_cast<uint8_t*>(overflow.get());
    conv.epilogue.destinations[i] = {output.image, starts[i], repeat};
  }
  conv.epilogue.destination_count = outputs.size();

  int failures = 0;
  for (const auto& [variant, cost] : conv_variants(conv, half_, device.capabilities)) {
    const DeviceMemory packed = allocate_on_device(packed_weight_bytes(conv, variant));
    conv.weights = packed.get();
    stream.launch(pack_weights(conv, variant, plain, packed.get(), outputs[0].image.overflow));
    for (TestImage& output : outputs) output.upload(stream);
    const LaunchGraph twice =
        LaunchGraph::chain({{convolve(conv, variant, device.capabilities)}}, 2, device.capabilities);
    twice.launch(stream);
    for (TestImage& output : outputs) {
      std::string problem;
      ASSERT_NO_THROW(problem = mismatch(output, stream)) << to_string(variant);
      EXPECT_EQ(problem, "") << to_string(variant);
      failures += problem.empty() ? 0 : 1;
    }
    ASSERT_LT(failures, 5);
  }
  EXPECT_EQ(*overflow, std::byte{0});
}

std::string name_of_case(const testing::TestParamInfo<ConvVariants::ParamType>& test) {
  const auto& [layer, type] = test.param;
  return std::string(layer.name) + std::array{"_fp32", "_half", "_int8"}.at(static_cast<size_t>(type));
}

INSTANTIATE_TEST_SUITE_P(Layers, ConvVariants,
                         testing::Combine(testing::ValuesIn(kLayers),
                                          testing::Values(Type::Fp32, Type::Half, Type::Int8)),
                         name_of_case);

TEST(Divisor, AgreesWithDivision) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 20000; ++trial) {
    const int divisor = std::max(1, static_cast<int>(random() >> (1 + trial % 31)));
    const int multiple = INT32_MAX / divisor * divisor;
    for (const int number :
         {0, divisor - 1, divisor, multiple - 1, multiple, INT32_MAX, static_cast<int>(random() >> 1)}) {
      int quotient = number;
      ASSERT_EQ(Divisor(divisor).peel(quotient), number % divisor);
      ASSERT_EQ(quotient, number / divisor);
    }
  }
}

}  // namespace
}  // namespace tercel::cuda
