#include "formats/keras/layer.hpp"

#include <algorithm>
#include <cmath>

#include "base/fail.hpp"
#include "base/limits.hpp"

namespace tercel::keras {

std::string Layer::describe() const { return fmt::format("layer {} ({})", name, saved_type); }

std::string Layer::text(std::string_view key, std::string_view fallback) const {
  const auto found = texts.find(key);
  return found == texts.end() ? std::string(fallback) : found->second;
}

float Layer::number(std::string_view key, float fallback) const {
  const auto found = numbers.find(key);
  if (found == numbers.end()) return fallback;
  require(found->second.size() == 1, "{} must be one number", key);
  return static_cast<float>(found->second.front());
}

bool Layer::flag(std::string_view key, bool fallback) const { return number(key, fallback ? 1 : 0) != 0; }

std::vector<int64_t> Layer::integers(std::string_view key) const {
  const auto found = numbers.find(key);
  if (found == numbers.end()) return {};
  std::vector<int64_t> values;
  for (const double value : found->second) {
    require(std::abs(value) <= limits::kTensorElements && value == std::floor(value), "{} cannot be {}", key, value);
    values.push_back(static_cast<int64_t>(value));
  }
  return values;
}

std::vector<int64_t> Layer::sizes(std::string_view key, int64_t fallback) const {
  std::vector<int64_t> values = integers(key);
  if (values.size() <= 1) values = std::vector<int64_t>(dimensions, values.empty() ? fallback : values.front());
  require(values.size() == dimensions && std::ranges::all_of(values, [](int64_t value) { return value > 0; }),
          "{} must be {} positive numbers", key, dimensions);
  return values;
}

}  // namespace tercel::keras
