#pragma once

#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "model/model.hpp"

namespace tercel::tasks {

/// Where a model's values come from: the evidence by which its family is recognised.
class Ancestry {
 public:
  explicit Ancestry(const Model::Body& body);

  /// The node that makes a value, looking past those that only change its type or shape. Null for an input or constant.
  [[nodiscard]] const Model::Node* source(const std::string& value) const;
  [[nodiscard]] bool made_by(const std::string& value, std::string_view type) const;

  /// What happens between the last convolutions and a value.
  struct Tail {
    std::set<std::string_view> operators;
    std::set<int64_t> filter_counts;  ///< Of those convolutions.
  };
  [[nodiscard]] Tail tail_of(const std::string& value) const;

  [[nodiscard]] bool uses(std::string_view type) const;

 private:
  [[nodiscard]] const Model::Node* producer(const std::string& value) const;

  const Model::Body& body_;
  std::unordered_map<std::string_view, const Model::Node*> producers_;
};

}  // namespace tercel::tasks
