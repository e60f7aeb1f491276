#include "graph/rounding.hpp"

#include <gtest/gtest.h>
#include <mpfr.h>

#include <bit>
#include <random>

#include "graph/short_float_rounding.hpp"

namespace tercel {
namespace {

/// MPFR, held to a format's precision and exponents.
class Oracle {
 public:
  explicit Oracle(const FloatFormat& format) {
    const int bias = (1 << (format.exponent_bits - 1)) - 1;
    mpfr_set_emin(2 - bias - format.fraction_bits);  // MPFR's significands lie between 1/2 and 1.
    mpfr_set_emax(bias + 1);
    mpfr_inits2(format.fraction_bits + 1, a_, b_, result_, nullptr);
  }
  Oracle(const Oracle&) = delete;
  Oracle& operator=(const Oracle&) = delete;
  ~Oracle() { mpfr_clears(a_, b_, result_, nullptr); }

  double apply(decltype(mpfr_add)* operation, double a, double b, mpfr_rnd_t mode) {
    mpfr_set_d(a_, a, mode);
    mpfr_set_d(b_, b, mode);
    mpfr_subnormalize(result_, operation(result_, a_, b_, mode), mode);
    return mpfr_get_d(result_, mode);
  }

 private:
  mpfr_t a_;
  mpfr_t b_;
  mpfr_t result_;
};

/// The number that a sign, an exponent and a fraction encode.
double decode(const FloatFormat& format, uint64_t bits) {
  const int bias = (1 << (format.exponent_bits - 1)) - 1;
  const auto fraction = static_cast<double>(bits % (1U << format.fraction_bits));
  const auto exponent = static_cast<int>((bits >> format.fraction_bits) % (1U << format.exponent_bits));
  const double sign = (bits >> (format.fraction_bits + format.exponent_bits)) % 2 == 0 ? 1 : -1;
  if (exponent == 2 * bias + 1) return fraction == 0 ? sign * HUGE_VAL : NAN;
  return sign *
         std::ldexp(std::ldexp(fraction, -format.fraction_bits) + std::min(exponent, 1), std::max(exponent, 1) - bias);
}

template <Rounding kRounding, typename Arithmetic = Rounder>
bool agrees(Oracle& oracle, const FloatFormat& format, typename Arithmetic::Real a, typename Arithmetic::Real b) {
  const mpfr_rnd_t mode = kRounding == Rounding::Nearest ? MPFR_RNDN : MPFR_RNDZ;
  const auto same = [](double x, double y) {
    return std::bit_cast<uint64_t>(x) == std::bit_cast<uint64_t>(y) || (std::isnan(x) && std::isnan(y));
  };
  const Arithmetic rounder(Rounder(format, kRounding));
  return same(rounder.template add<kRounding>(a, b, 0), oracle.apply(mpfr_add, a, b, mode)) &&
         same(rounder.template multiply<kRounding>(a, b, 0), oracle.apply(mpfr_mul, a, b, mode));
}

TEST(Rounder, EqualsMpfrOnAllPairsUpToEightBitsAndOnSamplesBeyond) {
  std::mt19937_64 random(1);
  for (int exponent = 2; exponent <= 8; ++exponent) {
    for (int fraction = 1; fraction <= 23; ++fraction) {
      const FloatFormat format{exponent, fraction};
      const int width = 1 + exponent + fraction;
      const bool narrow = NarrowRounder::serves({format, Rounding::Nearest});
      ASSERT_EQ(narrow, fraction <= (exponent == 8 ? 7 : 10));
      const bool short_float = ShortFloatRounder::serves({format, Rounding::Nearest});
      ASSERT_EQ(short_float, narrow && exponent == 8);
      Oracle oracle(format);
      for (uint64_t pair = 0; pair < (width <= 8 ? 1U << (2 * width) : 8000); ++pair) {
        uint64_t a = width <= 8 ? pair : random();
        uint64_t b = width <= 8 ? pair >> width : random();
        // Ties and cancellation need close exponents, and few set bits.
        if (width > 8 && pair % 2 == 0)
          b = a + ((random() % 5) << fraction) + (random() % 3) + ((random() % 2) << (width - 1));
        if (width > 8 && pair % 3 == 0) a &= ~uint64_t{0} << (random() % fraction);
        const auto x = static_cast<float>(decode(format, a));
        const auto y = static_cast<float>(decode(format, b));
        ASSERT_TRUE((agrees<Rounding::Nearest>(oracle, format, x, y) &&
                     (!narrow || agrees<Rounding::Nearest, NarrowRounder>(oracle, format, x, y)) &&
                     (!short_float || agrees<Rounding::Nearest, ShortFloatRounder>(oracle, format, x, y)) &&
                     agrees<Rounding::TowardsZero>(oracle, format, x, y)))
            << 'e' << exponent << 'm' << fraction << ": " << std::hexfloat << x << ", " << y;
      }
    }
  }
}

TEST(ShortFloatRounder, KeepsANanWhosePayloadWouldCarry) {
  const ShortFloatRounder rounder({{8, 1}, Rounding::Nearest});
  EXPECT_TRUE(std::isnan(rounder.add<Rounding::Nearest>(std::bit_cast<float>(0x7FFFFFFFU), 1, 0)));
}

TEST(Rounder, FlushesAndSaturatesWhenAsked) {
  const Rounder rounder({5, 2, true, true}, Rounding::Nearest);
  EXPECT_EQ(rounder.round<Rounding::Nearest>(0x1p-15, 0), 0);
  EXPECT_EQ(rounder.round<Rounding::Nearest>(0x1p-14, 0), 0x1p-14);
  EXPECT_EQ(rounder.round<Rounding::Nearest>(-1e9, 0), -57344);
}

TEST(Rounder, RoundsStochasticallyWithoutBias) {
  const Rounder rounder({5, 2}, Rounding::Stochastic);
  double total = 0;
  for (uint32_t i = 0; i < 100'000; ++i) {
    const double rounded = rounder.round<Rounding::Stochastic>(-1.05, scramble(i));
    ASSERT_TRUE(rounded == -1 || rounded == -1.25);
    ASSERT_EQ(rounder.round<Rounding::Stochastic>(1.5, scramble(i)), 1.5);
    total += rounded;
  }
  EXPECT_NEAR(total / 100'000, -1.05, 1e-3);
}

}  // namespace
}  // namespace tercel
