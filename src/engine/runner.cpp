#include <chrono>
#include <map>
#include <ranges>

#include "base/fail.hpp"
#include "engine/compiled_segment.hpp"
#include "engine/control_flow.hpp"
#include "engine/program.hpp"

namespace tercel {
namespace {

using Lanes = std::map<const Backend*, std::unique_ptr<Lane>>;

/// What a run is asked besides its outputs.
struct Request {
  Frame frame;
  Timing* timing = nullptr;
  bool each_step = false;
  Report* report = nullptr;
  Executor** pending = nullptr;  ///< If given, the very last part is only started, and noted here.
};

void check_inputs(const std::vector<TensorInfo>& declared, std::span<const Tensor> inputs) {
  if (inputs.size() != declared.size()) fail("the model takes {} input(s), not {}", declared.size(), inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const TensorInfo& wanted = declared[i];
    if (inputs[i].type() != wanted.type) {
      fail("the input {} must be {}, not {}", wanted.name, name_of(wanted.type), name_of(inputs[i].type()));
    }
    const auto fits = [](int64_t given, int64_t size) { return size == kOpenDimension || size == given; };
    if (wanted.ranked && !std::ranges::equal(inputs[i].shape(), wanted.shape, fits)) {
      fail("the input {} must be {}, not {}; the shape option builds the model for another size", wanted.name,
           to_string(wanted.shape), to_string(inputs[i].shape()));
    }
  }
}

class SegmentRun;

/// A runner's executors for the segments that start at one position.
class SegmentRuns {
 public:
  std::span<const Tensor> run(const Program& program, SegmentCache& cache, const Position& start,
                              std::span<const Tensor> live, Lanes& lanes, const Request& request);

 private:
  RecentlyUsed<std::unique_ptr<SegmentRun>> runs_;
};

class SegmentRun {
 public:
  SegmentRun(std::shared_ptr<const CompiledSegment> segment, Lanes& lanes)
      : segment_(std::move(segment)), outputs_(segment_->outputs.size()) {
    for (const CompiledSegment::Part& part : segment_->parts) {
      std::unique_ptr<Lane>& lane = lanes[part.backend];
      if (!lane) lane = part.backend->make_lane();
      parts_.push_back({part.plan->instantiate(*lane), std::vector<Tensor>(part.inputs.size())});
      // A coprocessor's inputs are made where it reads them.
      for (const auto& [index, source] : std::views::enumerate(part.inputs)) {
        std::byte* place = parts_.back().executor->input_place(index);
        if (place == nullptr || source.part == Partitioning::Source::kGraphInput) continue;
        parts_[source.part].executor->place_output(source.index, place);
      }
    }
  }

  [[nodiscard]] const CompiledSegment& segment() const { return *segment_; }

  /// Runs this segment and all that follow it.
  std::span<const Tensor> run(const Program& program, std::span<const Tensor> live, Lanes& lanes,
                              const Request& request) {
    run_parts(live, request);
    if (request.report != nullptr) describe_to(*request.report, program);
    if (segment_->end == Segment::End::Outputs) return outputs_;

    std::vector<Tensor> next = outputs_;
    if (segment_->end == Segment::End::HostNode) {
      const auto start = std::chrono::steady_clock::now();
      append_host_outputs(program, lanes, next);
      const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
      if (request.timing != nullptr) request.timing->stage_ms[static_cast<size_t>(Stage::Network)] += elapsed.count();
    }
    return successors_.run(program, segment_->successors, segment_->resume, next, lanes, request);
  }

 private:
  struct PartRun {
    std::unique_ptr<Executor> executor;
    std::vector<Tensor> inputs;
    std::span<const Tensor> outputs;
  };

  void run_parts(std::span<const Tensor> live, const Request& request) {
    // Assigning over the last run's tensors reuses the memory of their shapes.
    const auto collect = [&](const std::vector<Partitioning::Source>& sources, std::vector<Tensor>& tensors) {
      for (size_t i = 0; i < sources.size(); ++i) {
        const auto [part, index] = sources[i];
        tensors[i] = part == Partitioning::Source::kGraphInput ? live[index] : parts_[part].outputs[index];
      }
    };
    for (size_t i = 0; i < parts_.size(); ++i) {
      PartRun& part = parts_[i];
      collect(segment_->parts[i].inputs, part.inputs);
      if (request.pending != nullptr && i + 1 == parts_.size() && segment_->end == Segment::End::Outputs) {
        part.outputs = part.executor->start(part.inputs, request.frame);
        *request.pending = part.executor.get();
        break;
      }
      part.outputs = request.timing != nullptr
                         ? part.executor->time(part.inputs, request.frame, request.each_step, *request.timing)
                         : part.executor->run(part.inputs, request.frame);
    }
    collect(segment_->outputs, outputs_);
  }

  void append_host_outputs(const Program& program, Lanes& lanes, std::vector<Tensor>& live) {
    const Position& stop = segment_->stop;
    const auto find = [&](const std::string& name) {
      if (name.empty()) return Tensor();
      const Tensor* constant = stop.find_constant(program.body(), name);
      return constant != nullptr ? *constant : live.at(std::ranges::find(stop.live, name) - stop.live.begin());
    };
    const Model::Node& node = program.body().nodes[stop.node];
    const auto run_subgraph = [&](std::string_view attribute, std::vector<Tensor> inputs) {
      const size_t own = subgraph_of(node, attribute).inputs.size();
      require(inputs.size() == own, "the subgraph {} takes {} inputs, not {}", attribute, own, inputs.size());
      const Program& inner = *segment_->subprograms.find(attribute)->second;
      for (size_t i = own; i < inner.body().inputs.size(); ++i) inputs.push_back(find(inner.body().inputs[i].name));
      return copies_of(
          subprograms_[&inner].run(inner, inner.segments(), Position::start_of(inner.body()), inputs, lanes, {}));
    };
    std::vector<Tensor> inputs;
    for (const std::string& name : node.inputs) inputs.push_back(find(name));
    const std::vector<Tensor> results = run_host_node(node, inputs, run_subgraph);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (!node.outputs[i].empty()) live.push_back(results[i]);
    }
  }

  void describe_to(Report& report, const Program& program) const {
    if (report.passes.empty()) {
      report.passes = segment_->passes;
    } else {
      for (size_t i = 0; i < segment_->passes.size(); ++i) {
        report.passes[i].nodes_before += segment_->passes[i].nodes_before;
        report.passes[i].nodes_after += segment_->passes[i].nodes_after;
      }
    }
    for (const CompiledSegment::Part& part : segment_->parts) {
      report.partitions.push_back({std::string(part.backend->name()), part.plan->schedule()});
    }
    if (segment_->end == Segment::End::HostNode)
      report.host_nodes.push_back(describe(program.body().nodes[segment_->stop.node]));
  }

  std::shared_ptr<const CompiledSegment> segment_;
  std::vector<PartRun> parts_;
  std::vector<Tensor> outputs_;
  SegmentRuns successors_;
  std::map<const Program*, SegmentRuns> subprograms_;
};

std::span<const Tensor> SegmentRuns::run(const Program& program, SegmentCache& cache, const Position& start,
                                         std::span<const Tensor> live, Lanes& lanes, const Request& request) {
  return runs_
      .get([&](const auto& run) { return run->segment().fits(live); },
           [&] { return std::make_unique<SegmentRun>(cache.get(program, start, live), lanes); })
      ->run(program, live, lanes, request);
}

}  // namespace

class Runner::State {
 public:
  explicit State(std::shared_ptr<const Program> program)
      : program_(std::move(program)), start_(Position::start_of(program_->body())) {}

  std::span<const Tensor> run(std::span<const Tensor> inputs, const Request& request) {
    if (started_) fail("the last run was submitted, and has not been waited for");
    check_inputs(program_->body().inputs, inputs);
    // A recurrent model is fed its own outputs, which this run will overwrite while it reads them.
    spare_inputs_.resize(inputs.size());
    own_inputs_.resize(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i)
      own_inputs_[i] = is_last_output(inputs[i]) ? set_aside(inputs[i], spare_inputs_[i]) : inputs[i];
    last_outputs_ = {};
    last_outputs_ = runs_.run(*program_, program_->segments(), start_, own_inputs_, lanes_, request);
    return last_outputs_;
  }

  void start(std::span<const Tensor> inputs, const Frame& frame) {
    run(inputs, {.frame = frame, .pending = &pending_});
    started_ = true;
  }

  std::span<const Tensor> wait() {
    if (!std::exchange(started_, false)) fail("nothing was submitted, so there is nothing to wait for");
    if (Executor* const pending = std::exchange(pending_, nullptr)) pending->wait();
    return last_outputs_;
  }

 private:
  [[nodiscard]] bool is_last_output(const Tensor& input) const {
    return std::ranges::any_of(last_outputs_, [&](const Tensor& output) {
      return std::less{}(input.data(), output.data() + output.byte_size()) &&
             std::less{}(output.data(), input.data() + input.byte_size());
    });
  }

  static const Tensor& set_aside(const Tensor& input, Tensor& spare) {
    if (spare.type() != input.type() || spare.shape() != input.shape()) spare = Tensor(input.type(), input.shape());
    std::copy_n(input.data(), input.byte_size(), spare.data());
    return spare;
  }

  // Each member needs those before it for as long as it lives.
  std::shared_ptr<const Program> program_;
  Position start_;
  Lanes lanes_;
  SegmentRuns runs_;
  std::vector<Tensor> own_inputs_;
  std::vector<Tensor> spare_inputs_;
  std::span<const Tensor> last_outputs_;
  bool started_ = false;
  Executor* pending_ = nullptr;
};

Runner::Runner(std::shared_ptr<const Program> program) : state_(std::make_unique<State>(std::move(program))) {}
Runner::Runner(Runner&& other) noexcept = default;
Runner& Runner::operator=(Runner&& other) noexcept = default;
Runner::~Runner() = default;

std::span<const Tensor> Runner::run(std::span<const Tensor> inputs, const Frame& frame) {
  return state_->run(inputs, {frame});
}

void Runner::start(std::span<const Tensor> inputs, const Frame& frame) { state_->start(inputs, frame); }

std::span<const Tensor> Runner::wait() { return state_->wait(); }

Timing Runner::time(std::span<const Tensor> inputs, const Frame& frame, bool each_step) {
  Timing timing;
  state_->run(inputs, {frame, &timing, each_step});
  return timing;
}

Report Runner::report(std::span<const Tensor> inputs, const Frame& frame) {
  Report report;
  state_->run(inputs, {.frame = frame, .report = &report});
  return report;
}

std::vector<Tensor> copies_of(std::span<const Tensor> tensors) {
  std::vector<Tensor> copies;
  for (const Tensor& tensor : tensors) copies.push_back(tensor.clone());
  return copies;
}

}  // namespace tercel
