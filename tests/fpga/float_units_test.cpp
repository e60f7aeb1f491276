#include <Vfloat_units.h>
#include <gtest/gtest.h>

#include <numeric>
#include <random>
#include <vector>

#include "backends/fpga/training/formats.hpp"

namespace tercel::fpga::training {
namespace {

/// As float_units.sv has them.
constexpr std::array<FloatFormat, 3> kFormats{{{8, 23, true}, {6, 9, true}, {4, 3, true}}};

using Operands = std::vector<std::pair<uint32_t, uint32_t>>;

/// IEEE 754's definition, with subnormals as zeros.
double value_of(uint32_t bits, const FloatFormat& format) {
  const int all_ones = (1 << format.exponent_bits) - 1;
  const int exponent = static_cast<int>(bits >> format.fraction_bits) & all_ones;
  const double fraction = std::ldexp(bits & ((1U << format.fraction_bits) - 1), -format.fraction_bits);
  const double special = fraction == 0 ? HUGE_VAL : NAN;
  const double size = exponent == 0          ? 0
                      : exponent == all_ones ? special
                                             : std::ldexp(1 + fraction, exponent - all_ones / 2);
  return (bits >> (format.exponent_bits + format.fraction_bits) & 1U) != 0 ? -size : size;
}

bool same(double a, double b) { return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b); }

/// Feeds a pair in each cycle.
void expect_emulated_results(size_t index, const Operands& operands) {
  const FloatFormat& format = kFormats.at(index);
  const Rounder rounder(format, Rounding::Nearest);
  const Coding coding(format);
  VerilatedContext context;
  context.threads(1);
  Vfloat_units units(&context);
  for (size_t cycle = 0; cycle < operands.size() + 2; ++cycle) {
    if (cycle < operands.size()) std::tie(units.a, units.b) = operands[cycle];
    for (const uint8_t level : {0, 1}) units.clock = level, units.eval();
    for (const size_t age : {1, 2}) {
      if (cycle < age || cycle - age >= operands.size()) continue;
      const auto [a, b] = operands[cycle - age];
      const double x = value_of(a, format);
      const double y = value_of(b, format);
      const double wanted =
          age == 1 ? rounder.multiply<Rounding::Nearest>(x, y, 0) : rounder.add<Rounding::Nearest>(x, y, 0);
      const uint32_t found = age == 1 ? units.products[index] : units.sums[index];
      ASSERT_TRUE(same(value_of(found, format), wanted) && same(coding.decode(found), wanted) &&
                  (std::isnan(wanted) || coding.encode(static_cast<float>(wanted)) == found))
          << std::hex << a << (age == 1 ? " * " : " + ") << b << " gave " << found;
    }
  }
}

Operands all_pairs(const std::vector<uint32_t>& numbers) {
  Operands pairs;
  for (const uint32_t a : numbers) {
    for (const uint32_t b : numbers) pairs.emplace_back(a, b);
  }
  return pairs;
}

TEST(FloatUnits, MatchTheEmulationAtTheEdges) {
  for (const size_t index : {0, 1}) {
    const uint32_t bits = kFormats[index].fraction_bits;
    const uint32_t top = (1U << kFormats[index].exponent_bits) - 1;
    const uint32_t bias = top / 2;
    const uint32_t full = (1U << bits) - 1;
    std::vector<uint32_t> edges;
    for (const uint32_t sign : {0U, top + 1}) {
      for (const uint32_t exponent : {0U, 1U, 2U, bits, bias - bits - 3, bias - bits - 2, bias - bits - 1, bias - bits,
                                      bias - 1, bias, bias + 1, top - 2, top - 1, top}) {
        for (const uint32_t fraction : {0U, 1U, 2U, 3U, full / 2, full / 2 + 1, full - 1, full})
          edges.push_back((sign | exponent) << bits | fraction);
      }
    }
    expect_emulated_results(index, all_pairs(edges));
  }
}

TEST(FloatUnits, MatchTheEmulationOnAMillionSeededPairs) {
  std::mt19937 random(1);
  for (const size_t index : {0, 1}) {
    const uint32_t bits = kFormats[index].fraction_bits;
    const uint32_t sign = 1U << (bits + kFormats[index].exponent_bits);
    Operands operands;
    for (int i = 0; i < 1'000'000; ++i) {
      // Short fractions make ties, and near neighbours cancel.
      const uint32_t a = random() & ~0U << (i % 3 == 0 ? random() % bits : 0);
      const uint32_t differing = i % 2 == 0 ? ~0U : sign | ((2U << random() % (bits + 5)) - 1);
      operands.emplace_back(a, a ^ (random() & differing));
    }
    expect_emulated_results(index, operands);
  }
}

TEST(FloatUnits, MatchTheEmulationOnAllPairsOfEightBits) {
  std::vector<uint32_t> numbers(256);
  std::iota(numbers.begin(), numbers.end(), 0);
  expect_emulated_results(2, all_pairs(numbers));
}

}  // namespace
}  // namespace tercel::fpga::training
