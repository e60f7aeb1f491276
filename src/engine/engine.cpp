#include "tercel/engine.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "engine/devices.hpp"
#include "engine/engine_state.hpp"
#include "formats/engine_file/engine_file.hpp"
#include "model/settings.hpp"
#include "standard/specialise.hpp"

namespace tercel {
namespace {

constexpr std::string_view kHintPrefix = "tercel.tuning.";

void apply_shapes(std::vector<TensorInfo>& inputs, const std::map<std::string, Shape>& shapes) {
  std::string names;
  for (const TensorInfo& input : inputs) names += (names.empty() ? "" : ", ") + input.name;
  for (const auto& [name, shape] : shapes) {
    const auto input =
        name.empty() && inputs.size() == 1 ? inputs.begin() : std::ranges::find(inputs, name, &TensorInfo::name);
    require(input != inputs.end(), "the shape {} must name one of the model's inputs: {}", to_string(shape), names);
    require(!input->ranked || input->shape.size() == shape.size(), "the input {} is {}, so it cannot be {}",
            input->name, to_string(input->shape), to_string(shape));
    input->shape = shape;
    input->ranked = true;
  }
}

/// Where the inputs' shapes are known, this also finds most faults of a model before its first run.
void infer_outputs(Model::Body& body, bool reshaped) {
  for (TensorInfo& output : body.outputs) {
    if (reshaped) std::ranges::fill(output.shape, kOpenDimension);
  }
  Types inputs;
  for (const TensorInfo& input : body.inputs) {
    if (!input.ranked || std::ranges::count(input.shape, kOpenDimension) > 0) return;
    inputs.push_back({input.type, input.shape});
  }
  const Segment segment = specialise(body, Position::start_of(body), inputs);
  for (size_t i = 0; i < body.outputs.size() && segment.end == Segment::End::Outputs; ++i) {
    body.outputs[i] = {body.outputs[i].name, segment.graph.outputs()[i]->type, segment.graph.outputs()[i]->shape};
  }
}

}  // namespace

Engine::State::State(Model model, const BuildOptions& options) : hints_(std::make_shared<TuningHints>()) {
  check_operators(model.body);
  apply_shapes(model.body.inputs, options.shapes);
  infer_outputs(model.body, !options.shapes.empty());
  apply_settings(model, options.settings);
  for (const auto& [key, value] : model.metadata) {
    if (key.starts_with(kHintPrefix)) hints_->set(key.substr(kHintPrefix.size()), value);
  }
  model_ = std::make_shared<const Model>(std::move(model));
  options_ = options;
  if (options.precision.empty()) options_.precision = setting(*model_, "precision").value_or("fp32");
  if (options.precision.empty() && options.device == "reference" && options_.precision == "half")
    options_.precision = "fp32";
  target_ = {open_device(options_, hints_), Emulation::requested(options_.precision, *model_)};
  network_ = std::make_shared<Program>(std::shared_ptr<const Model::Body>(model_, &model_->body), target_);
}

Model Engine::State::model_to_save() const {
  Model model = *model_;
  apply_settings(model, {{"precision", options_.precision}});
  for (const auto& [key, choice] : hints_->all()) model.metadata[std::string(kHintPrefix) + key] = choice;
  return model;
}

std::shared_ptr<const Program> Engine::State::task(const std::string& key, const std::function<Model::Body()>& wrap) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<const Program>& program = tasks_[key];
  if (!program) program = std::make_shared<Program>(std::make_shared<const Model::Body>(wrap()), target_);
  return program;
}

std::vector<Tensor> Engine::State::run(std::span<const Tensor> inputs) {
  std::unique_lock lock(mutex_);
  if (idle_runners_.empty()) idle_runners_.emplace_back(network_);
  Runner runner = std::move(idle_runners_.back());
  idle_runners_.pop_back();
  lock.unlock();
  std::vector<Tensor> outputs = copies_of(runner.run(inputs));
  lock.lock();
  idle_runners_.push_back(std::move(runner));
  return outputs;
}

Engine::Engine(std::shared_ptr<State> state) : state_(std::move(state)) {}

void Engine::save(const std::filesystem::path& path) const { write_engine_file(path, state_->model_to_save()); }

const std::vector<TensorInfo>& Engine::inputs() const { return state_->model().body.inputs; }

const std::vector<TensorInfo>& Engine::outputs() const { return state_->model().body.outputs; }

std::vector<Tensor> Engine::run(const std::vector<Tensor>& inputs) const { return state_->run(inputs); }

std::shared_ptr<uint8_t[]> Engine::allocate(size_t bytes) const {
  return state_->network()->target().backends.front()->allocate(bytes);
}

struct Context::State {
  Runner runner;
};

Context::Context(const Engine& engine) : state_(std::make_unique<State>(State{Runner(engine.state().network())})) {}
Context::Context(Context&& other) noexcept = default;
Context& Context::operator=(Context&& other) noexcept = default;
Context::~Context() = default;

std::span<const Tensor> Context::run(std::span<const Tensor> inputs) { return state_->runner.run(inputs); }

void Context::submit(std::span<const Tensor> inputs, void* stream) { state_->runner.start(inputs, {.stream = stream}); }

std::span<const Tensor> Context::wait() { return state_->runner.wait(); }

}  // namespace tercel
