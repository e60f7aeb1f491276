#include <algorithm>
#include <numeric>

#include "cpu/kernel_test_support.hpp"
#include "ops/image_math.hpp"

namespace tercel::cpu {
namespace {

class VectorKernels : public OnEachInstructionSet {};

void expect_close(float actual, double expected, double relative = 1e-5, double absolute = 1e-6) {
  if (std::isnan(expected)) {
    EXPECT_TRUE(std::isnan(actual)) << actual;
  } else if (actual != static_cast<float>(expected)) {
    EXPECT_NEAR(actual, expected, absolute + relative * std::abs(expected));
  }
}

TEST_P(VectorKernels, FunctionsMatchTheirDefinitions) {
  std::vector<float> inputs = {0,   1e-20F, 1e-4F, -1e-4F, 0.249F, 0.251F,   88,
                               -87, 100,    -100,  1e30F,  -1e30F, INFINITY, NAN};
  for (const float deviation : {0.5F, 3.0F, 20.0F}) {
    for (const float value : noise(101, deviation)) inputs.push_back(value);
  }
  const int count = static_cast<int>(inputs.size());
  for (int kind = 0; kind <= static_cast<int>(UnaryKind::Atanh); ++kind) {
    SCOPED_TRACE(kind);
    const Function function{static_cast<UnaryKind>(kind), 0.2F, 0.5F};
    // These two cancel below zero, where their absolute error is what counts.
    const bool cancels = function.kind == UnaryKind::Gelu || function.kind == UnaryKind::GeluTanh ||
                         function.kind == UnaryKind::HardSigmoid || function.kind == UnaryKind::HardSwish;
    std::vector<float> outputs(count);
    kernels().finish(inputs.data(), 0, 1, count, {.data = outputs.data(), .epilogue = {.first = function}}, 0, 0);
    for (int i = 0; i < count; ++i) {
      expect_close(outputs[i], unary<double>(function.kind, 0.2F, 0.5F, inputs[i]), 1e-5, cancels ? 1e-6 : 1e-35);
    }
  }
}

TEST_P(VectorKernels, CopiesFollowAnyStrides) {
  for (int trial = 0; trial < 100; ++trial) {
    const int rows = between(1, 40);
    const int columns = trial % 5 == 0 ? 3 : between(1, 40);
    const std::vector<float> source = noise(2 * rows * columns);
    const std::vector<Matrix<const float>> layouts = {
        {source.data(), columns, 1}, {source.data(), 1, rows}, {source.data(), 1, 0}, {source.data(), 2 * columns, 2}};
    const Matrix<const float> from = layouts[between(0, 3)];
    const int pitch = columns + between(0, 1);
    std::vector<float> actual(rows * pitch, 7);
    std::vector<float> expected = actual;
    for (int i = 0; i < rows * columns; ++i) {
      expected[i / columns * pitch + i % columns] =
          from.data[i / columns * from.row_stride + i % columns * from.column_stride];
    }
    kernels().copy_matrix(from, {actual.data(), pitch}, rows, columns);
    ASSERT_EQ(actual, expected);
  }
}

TEST_P(VectorKernels, BinaryOperationsBroadcastAndKeepNan) {
  std::vector<float> a = noise(3 * 21);
  std::vector<float> b = noise(3);
  a[4] = b[1] = NAN;
  for (auto kind = BinaryKind::Add; has_vector_form(kind); kind = static_cast<BinaryKind>(static_cast<int>(kind) + 1)) {
    std::vector<float> output(a.size());
    kernels().combine(kind, {a.data(), 21}, {b.data(), 1, 0}, {output.data(), 21}, 3, 21);
    for (size_t i = 0; i < a.size(); ++i) expect_close(output[i], binary<double>(kind, a[i], b[i / 21]));
  }
}

TEST_P(VectorKernels, FoldsAlongEitherAxis) {
  constexpr int kSize = 70;
  const std::vector<float> values = noise(kSize * kSize);
  for (const BinaryKind kind : {BinaryKind::Add, BinaryKind::Mul, BinaryKind::Min, BinaryKind::Max}) {
    for (const bool rows : {true, false}) {
      std::vector<float> results(kSize);
      (rows ? kernels().fold_rows
            : kernels().fold_columns)({kind, 0.5F, values.data(), kSize, kSize, kSize, results.data()});
      for (int line = 0; line < kSize; ++line) {
        const auto at = [&](int i) { return values[rows ? line * kSize + i : i * kSize + line]; };
        double expected = at(0);
        for (int i = 1; i < kSize; ++i) expected = binary<double>(kind, expected, at(i));
        expect_close(results[line], expected / 2, 1e-5, kind == BinaryKind::Add ? 1e-5 : 0);
      }
    }
  }
}

TEST_P(VectorKernels, SoftmaxAndNormaliseSurviveALargeOffset) {
  for (const int count : {1, 5, 37, 3000}) {
    std::vector<float> row = noise(count, 3);
    for (float& value : row) value += 100;
    const auto sum = [&](auto term) { return std::transform_reduce(row.begin(), row.end(), 0.0, std::plus(), term); };
    const double total = sum([](double x) { return std::exp(x); });
    const double mean = sum([](double x) { return x; }) / count;
    const double variance = sum([&](double x) { return (x - mean) * (x - mean); }) / count;

    std::vector<float> along(count);
    std::vector<float> down(count);
    std::vector<float> normalised(count);
    kernels().softmax_row(row.data(), along.data(), count);
    kernels().softmax_columns(row.data(), down.data(), 1, count, 1);
    kernels().normalise_row(row.data(), normalised.data(), count, 1e-5F);
    for (int i = 0; i < count; ++i) {
      expect_close(along[i], std::exp(double{row[i]}) / total, 1e-5, 0);
      expect_close(down[i], std::exp(double{row[i]}) / total, 1e-5, 0);
      expect_close(normalised[i], (row[i] - mean) / std::sqrt(variance + 1e-5), 0, 2e-5);
    }
  }
}

TEST_P(VectorKernels, ResamplingCombinesTheTapsOfBothAxes) {
  constexpr int kChannels = 85;
  const std::vector<float> image = noise(4 * kChannels);
  const std::vector<int> starts = {0, 2};
  const std::vector<int> sources = {0, 1};
  const std::vector<float> weights = {0.25F, 0.75F};
  const AxisTaps taps{starts.data(), sources.data(), weights.data()};
  const float* const pixels[4] = {image.data(), &image[kChannels], &image[2 * kChannels], &image[3 * kChannels]};
  std::vector<float> sums(kChannels);
  std::vector<float> peaks(kChannels);
  std::vector<float> blends(kChannels);
  kernels().resample({image.data(), 2 * kChannels, kChannels, kChannels, taps, taps, false, 0, sums.data(), 0, 1});
  kernels().resample({image.data(), 2 * kChannels, kChannels, kChannels, taps, taps, true, 0, peaks.data(), 0, 1});
  kernels().blend_pixels(pixels, {1 / 16.0F, 3 / 16.0F, 3 / 16.0F, 9 / 16.0F}, kChannels, blends.data());
  for (int c = 0; c < kChannels; ++c) {
    const double expected = (pixels[0][c] + 3.0 * pixels[1][c] + 3.0 * pixels[2][c] + 9.0 * pixels[3][c]) / 16;
    expect_close(sums[c], expected);
    expect_close(blends[c], expected);
    EXPECT_EQ(peaks[c], std::max({pixels[0][c], pixels[1][c], pixels[2][c], pixels[3][c]}));
  }
}

TEST_P(VectorKernels, CorrelationIsTheMeanProduct) {
  constexpr int kChannels = 21;
  constexpr int kCount = 25;
  const std::vector<float> pixel = noise(kChannels);
  const std::vector<float> others = noise(200);
  std::vector<int> offsets(32, -1);
  for (int i = 1; i < kCount; ++i) offsets[i] = between(0, 200 - kChannels);
  std::vector<float> means(kCount);
  kernels().correlate(pixel.data(), others.data(), offsets.data(), kCount, kChannels, means.data());
  EXPECT_EQ(means[0], 0);
  for (int i = 1; i < kCount; ++i) {
    expect_close(means[i], std::inner_product(pixel.begin(), pixel.end(), &others[offsets[i]], 0.0) / kChannels);
  }
}

TEST_P(VectorKernels, FrameRowsAreSampledInFixedPoint) {
  constexpr int kBytes = 97;
  std::vector<uint8_t> rows(2 * kBytes);
  for (uint8_t& byte : rows) byte = between(0, 255);
  std::vector<int> firsts;
  std::vector<int> seconds;
  std::vector<int> weights;
  std::vector<int> windows;
  for (int i = 0; i < 32; ++i) {
    firsts.push_back(3 * i);
    seconds.push_back(3 * i + 3);
    weights.push_back(between(0, LinearTap::kOne));
    if (i % kernels().lanes == 0) windows.push_back(std::min(3 * i, kBytes - 4 * kernels().lanes));
  }
  const std::vector<float> halves(32, 0.5F);
  const LinearTap row{.weight = 700};
  for (const int* window : std::initializer_list<const int*>{windows.data(), nullptr}) {
    std::vector<float> output(32);
    kernels().sample_rows(
        {32, kBytes, firsts.data(), seconds.data(), weights.data(), halves.data(), halves.data(), window}, rows.data(),
        &rows[kBytes], row.weight, output.data());
    for (int i = 0; i < 32; ++i) {
      const auto across = [&](int start) {
        return LinearTap{.weight = weights[i]}.across(rows[start + firsts[i]], rows[start + seconds[i]]);
      };
      EXPECT_EQ(output[i], row.down(across(0), across(kBytes)) / 2.0 + 0.5);
    }
  }
}

TERCEL_ON_EACH_INSTRUCTION_SET(VectorKernels);

}  // namespace
}  // namespace tercel::cpu
