#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "engine/program.hpp"
#include "tercel/engine.hpp"

namespace tercel {

/// What the copies of an Engine share.
class Engine::State {
 public:
  /// Applies the options' shapes and settings to the model, and opens the device. Compiles nothing yet.
  State(Model model, const BuildOptions& options);

  /// Its inputs have the shapes asked for; where that leaves none open, its outputs have their true shapes, as far as
  /// those do not depend on data. Settings are in the metadata, as "tercel.KEY".
  [[nodiscard]] const Model& model() const { return *model_; }
  /// Those that it was built with, the precision settled.
  [[nodiscard]] const BuildOptions& options() const { return options_; }
  /// The model with its precision and the tuning results so far in its metadata: what an engine file holds.
  [[nodiscard]] Model model_to_save() const;

  /// The model as it is.
  [[nodiscard]] const std::shared_ptr<const Program>& network() const { return network_; }
  /// The model inside a task's pre- and post-processing. `wrap` is called once for a key, so that all who ask for it
  /// share the packed weights.
  std::shared_ptr<const Program> task(const std::string& key, const std::function<Model::Body()>& wrap);

  /// Runs the network on a runner that is idle, or on a new one, which then stays for the next call.
  std::vector<Tensor> run(std::span<const Tensor> inputs);

 private:
  std::shared_ptr<const Model> model_;
  BuildOptions options_;
  std::shared_ptr<TuningHints> hints_;
  Target target_;
  std::shared_ptr<const Program> network_;
  std::mutex mutex_;
  std::vector<Runner> idle_runners_;
  std::map<std::string, std::shared_ptr<const Program>> tasks_;
};

/// An engine for a model that is already in memory.
inline Engine make_engine(Model model, const BuildOptions& options = {}) {
  return Engine(std::make_shared<Engine::State>(std::move(model), options));
}

}  // namespace tercel
