#include "sim/journey.hpp"

#include <array>

namespace tercel::sim {

std::string_view Journey::ending_name() const {
  constexpr std::array kNames{"finished",     "off the road", "lost",    "not a number", "crashed",
                              "disqualified", "closed",       "stalled", "interrupted"};
  return kNames.at(static_cast<size_t>(ending));
}

double Journey::mean_deviation() const {
  double sum = 0;
  int count = 0;
  for (const Moment& moment : moments) {
    if (!std::isnan(moment.place.offset)) sum += std::abs(moment.place.offset), ++count;
  }
  return count > 0 ? sum / count : NAN;
}

double Journey::max_deviation() const {
  double most = NAN;
  for (const Moment& moment : moments) most = std::fmax(most, std::abs(moment.place.offset));
  return most;
}

}  // namespace tercel::sim
