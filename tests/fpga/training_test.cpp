#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "backends/fpga/training/dense_network.hpp"
#include "base/fail.hpp"

namespace tercel::fpga::training {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;
using Numbers = std::vector<float>;

constexpr FloatFormat kFp32;
constexpr FloatFormat kE6m9{6, 9};

/// A network with seeded weights from `least` to 1, scaled by its layers' widths.
class Trainee {
 public:
  Trainee(std::string_view device, const FloatFormat& format, const std::vector<uint32_t>& widths, bool biased,
          const BoardOptions& options = {}, float least = -1)
      : layers_(layers_of(widths, biased)), least_(least), network_(open_core(device, format, options), layers_) {
    for (const DenseLayer& layer : layers_) {
      for (const uint32_t rows : biased ? std::vector{layer.inputs, 1U} : std::vector{layer.inputs}) {
        sizes_.push_back(size_t{rows} * layer.outputs);
        network_.write_parameter(sizes_.size() - 1, draw(sizes_.back(), 2 / std::sqrt(layer.inputs + 1.0F)));
      }
    }
  }

  /// Draws the outputs to seeded targets, by their squared error.
  void step(float rate) {
    inputs = draw(layers_.front().inputs, 1);
    for (float& x : inputs) x = least_ < 0 && random_() % 3 == 0 ? 0 : x;
    outputs.resize(layers_.back().outputs);
    forward_cycles = network_.forward(inputs, outputs);
    gradient = draw(outputs.size(), 1);
    for (size_t j = 0; j < outputs.size(); ++j) gradient[j] += outputs[j];
    backward_cycles = network_.backward(gradient, rate);
  }

  [[nodiscard]] std::vector<Numbers> parameters() const {
    std::vector<Numbers> all;
    for (size_t i = 0; i < sizes_.size(); ++i) network_.read_parameter(i, all.emplace_back(sizes_[i]));
    return all;
  }

  Numbers inputs, outputs, gradient;
  uint64_t forward_cycles = 0;
  uint64_t backward_cycles = 0;

 private:
  static std::vector<DenseLayer> layers_of(const std::vector<uint32_t>& widths, bool biased) {
    std::vector<DenseLayer> layers;
    for (size_t i = 1; i < widths.size(); ++i)
      layers.emplace_back("dense" + std::to_string(i), widths[i - 1], widths[i], biased);
    return layers;
  }

  Numbers draw(size_t count, float scale) {
    Numbers numbers(count);
    for (float& x : numbers) x = scale * std::uniform_real_distribution<float>(least_, 1)(random_);
    return numbers;
  }

  std::vector<DenseLayer> layers_;
  float least_;
  DenseNetwork network_;
  std::vector<size_t> sizes_;
  std::mt19937 random_{1};
};

void expect_rtl_equals_twin(const FloatFormat& format, const std::vector<uint32_t>& widths, bool biased, int steps,
                            unsigned stall_seed) {
  SCOPED_TRACE(testing::PrintToString(widths));
  Trainee rtl("fpga-sim", format, widths, biased, {.stall_seed = stall_seed});
  Trainee twin("fpga-model", format, widths, biased);
  const std::vector<Numbers> first = twin.parameters();
  for (int step = 0; step < steps; ++step) {
    rtl.step(0.01F);
    twin.step(0.01F);
    ASSERT_EQ(rtl.outputs, twin.outputs) << "at step " << step;
  }
  EXPECT_EQ(rtl.parameters(), twin.parameters());
  EXPECT_NE(twin.parameters(), first);
}

TEST(TrainingCore, EqualsItsTwinAfter500StepsUnderStalls) { expect_rtl_equals_twin(kFp32, {9, 12, 3}, true, 500, 1); }

TEST(TrainingCore, EqualsItsTwinOnSeededShapes) {
  std::mt19937 random(2);
  for (unsigned trial = 0; trial < 16; ++trial) {
    std::vector<uint32_t> widths(2 + random() % 4);
    for (uint32_t& width : widths) width = 4 + random() % (random() % 3 == 0 ? 300 : 40);
    expect_rtl_equals_twin(trial % 2 == 0 ? kFp32 : kE6m9, widths, random() % 2 == 0, 2, trial / 4);
  }
  expect_rtl_equals_twin(kFp32, {1, 1, 1}, true, 8, 1);
}

TEST(TrainingCore, FillsItsVectorMemoryAndRefusesMore) {
  expect_rtl_equals_twin(kFp32, {8, 8176, 8}, false, 1, 0);
  expect_rtl_equals_twin(kFp32, {16368, 8}, false, 1, 0);
  EXPECT_THAT([] { Trainee("fpga-model", kFp32, {8, 8176, 9, 2}, false); },
              ThrowsMessage<Error>(testing::AllOf(HasSubstr("dense2"), HasSubstr("16384"))));
}

TEST(TrainingCore, FollowsBackPropagationInEachKindOfFormat) {
  constexpr size_t kInputs = 21, kHidden = 37, kOutputs = 5;
  constexpr double kRate = 0.25;
  for (const FloatFormat& format : {kFp32, FloatFormat{8, 15}, FloatFormat{7, 10}, FloatFormat{5, 10}, kE6m9}) {
    Trainee twin("fpga-model", format, {kInputs, kHidden, kOutputs}, true);
    std::vector<Numbers> wanted = twin.parameters();
    twin.step(kRate);

    Numbers outputs = wanted[3];
    for (size_t h = 0; h < kHidden; ++h) {
      double sum = wanted[1][h];
      for (size_t i = 0; i < kInputs; ++i) sum += twin.inputs[i] * wanted[0][i * kHidden + h];
      if (sum <= 0) continue;
      double slope = 0;
      for (size_t j = 0; j < kOutputs; ++j) {
        float& weight = wanted[2][h * kOutputs + j];
        outputs[j] += sum * weight;
        slope += weight * twin.gradient[j];
        weight -= kRate * sum * twin.gradient[j];
      }
      for (size_t i = 0; i < kInputs; ++i) wanted[0][i * kHidden + h] -= kRate * twin.inputs[i] * slope;
      wanted[1][h] -= kRate * slope;
    }
    for (size_t j = 0; j < kOutputs; ++j) wanted[3][j] -= kRate * twin.gradient[j];

    const auto near = testing::FloatNear(std::ldexp(8.0F, -format.fraction_bits));
    EXPECT_THAT(twin.outputs, testing::Pointwise(near, outputs));
    for (size_t i = 0; i < wanted.size(); ++i) EXPECT_THAT(twin.parameters()[i], testing::Pointwise(near, wanted[i]));
  }
}

TEST(TrainingCore, KeepsUpWithTheDdrWhenNothingIsZero) {
  Trainee rtl("fpga-sim", kFp32, {784, 256, 256, 10}, false, {}, 0.5F);
  rtl.step(0);
  constexpr uint64_t kLeast = 1'075'200 / 25;
  EXPECT_THAT(rtl.forward_cycles, testing::AllOf(testing::Gt(kLeast), testing::Le(50'000)));
  EXPECT_THAT(rtl.backward_cycles, testing::AllOf(testing::Gt(2 * kLeast), testing::Le(100'000)));
}

TEST(TrainingCore, ReportsAFaultAndThenRunsAsIfThereHadBeenNone) {
  using enum Mishap;
  for (const auto& [mishap, message] : std::map<Mishap, std::string>{
           {ReadError, "on a read"}, {WriteError, "on a write"}, {BadDescriptor, "bad descriptor"}, {Hang, "hung"}}) {
    DenseNetwork network(open_core("fpga-sim", kFp32, {.mishap = mishap}), {{"dense", 2, 1}});
    network.write_parameter(0, Numbers{3, 5});
    Numbers output(1);
    const auto run = [&] { network.forward(Numbers{2, -1}, output); };
    EXPECT_THAT(run, ThrowsMessage<Error>(HasSubstr(message)));
    run();
    EXPECT_EQ(output, Numbers{1});
  }
}

}  // namespace
}  // namespace tercel::fpga::training
