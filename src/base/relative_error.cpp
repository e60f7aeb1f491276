#include "base/relative_error.hpp"

#include <algorithm>
#include <cmath>

#include "base/numbers.hpp"

namespace tercel {

double worst_error(std::span<const Tensor> actual, std::span<const Tensor> expected) {
  const auto alike = [](const Tensor& a, const Tensor& b) { return a.type() == b.type() && a.shape() == b.shape(); };
  if (!std::ranges::equal(actual, expected, alike)) return HUGE_VAL;
  double worst = 0;
  for (size_t t = 0; t < actual.size(); ++t) {
    const std::vector<double> got = values_of<double>(actual[t]);
    const std::vector<double> wanted = values_of<double>(expected[t]);
    double difference = 0;
    double norm = 1e-12;
    for (size_t i = 0; i < got.size(); ++i) {
      if (std::isfinite(wanted[i])) norm += wanted[i] * wanted[i];
      if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
      difference += (got[i] - wanted[i]) * (got[i] - wanted[i]);
    }
    worst = std::isnan(difference) ? HUGE_VAL : std::max(worst, std::sqrt(difference / norm));
  }
  return worst;
}

}  // namespace tercel
