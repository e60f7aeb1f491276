#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <vector>

#include "backends/cpu/machine.hpp"

namespace tercel::cpu {

/// Runs each test on every instruction set that the processor has.
class OnEachInstructionSet : public testing::TestWithParam<const Kernels*> {
 protected:
  static const Kernels& kernels() { return *GetParam(); }

  int between(int low, int high) { return std::uniform_int_distribution(low, high)(random_); }

  std::vector<float> noise(size_t count, float deviation = 1) {
    std::vector<float> values(count);
    for (float& value : values)
      value = std::uniform_real_distribution(-deviation, deviation)(random_) * std::sqrt(3.0F);
    return values;
  }

 private:
  std::mt19937 random_{1};
};

inline std::string test_name(std::string name) {
  std::erase(name, '-');
  return name;
}

#define TERCEL_ON_EACH_INSTRUCTION_SET(suite)                                  \
  INSTANTIATE_TEST_SUITE_P(Cpu, suite, testing::ValuesIn(supported_kernels()), \
                           [](const auto& set) { return test_name(set.param->name); })

}  // namespace tercel::cpu
