#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

namespace tercel {

/// Kernel choices that were found by timing, which an engine file keeps. A key names the hardware, the precision and
/// the layer's shape. The file may have been altered, so a back end ignores a choice that does not fit.
class TuningHints {
 public:
  [[nodiscard]] std::optional<std::string> find(const std::string& key) const {
    const std::scoped_lock lock(mutex_);
    const auto found = choices_.find(key);
    return found == choices_.end() ? std::nullopt : std::optional(found->second);
  }
  void set(const std::string& key, const std::string& choice) {
    const std::scoped_lock lock(mutex_);
    choices_[key] = choice;
  }
  [[nodiscard]] std::map<std::string, std::string> all() const {
    const std::scoped_lock lock(mutex_);
    return choices_;
  }

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::string> choices_;
};

}  // namespace tercel
