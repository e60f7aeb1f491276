#include "engine/program.hpp"

#include "base/fail.hpp"
#include "base/log.hpp"
#include "engine/compiled_segment.hpp"

namespace tercel {
namespace {

/// What follows a data-dependent shape is compiled again for each new shape, so unless it is heavy it stays on the
/// host.
Backends backends_for(const Graph& graph, const Position& start, const Backends& all) {
  constexpr int64_t kHeavyFlops = 50'000'000;
  constexpr size_t kHostBackends = 2;
  int64_t flops = 0;
  for (const Node* node : graph.nodes()) flops += node->flops();
  if (start.node == 0 || flops >= kHeavyFlops || all.size() <= kHostBackends) return all;
  return {all.end() - kHostBackends, all.end()};
}

/// A subgraph as a body of its own. Its inputs' shapes may change from one iteration to the next.
std::shared_ptr<const Model::Body> close_over(Model::Body body, const Model::Body& outer, const Position& position) {
  for (const std::string& name : names_captured_by(body)) {
    if (const Tensor* constant = position.find_constant(outer, name)) {
      body.constants[name] = *constant;
    } else {
      body.inputs.push_back({name});
    }
  }
  return std::make_shared<const Model::Body>(std::move(body));
}

void prepare_host_node(CompiledSegment& compiled, const Program& program) {
  const Model::Node& node = program.body().nodes[compiled.stop.node];
  for (const auto& [name, attribute] : node.attributes) {
    if (const auto* body = std::get_if<std::shared_ptr<const Model::Body>>(&attribute)) {
      compiled.subprograms[name] =
          std::make_shared<Program>(close_over(**body, program.body(), compiled.stop), program.target());
    }
  }
  ++compiled.resume.node;
  for (const std::string& output : node.outputs) {
    if (!output.empty()) compiled.resume.live.push_back(output);
  }
}

std::shared_ptr<const CompiledSegment> compile(const Program& program, const Position& start,
                                               std::span<const Tensor> live) {
  auto compiled = std::make_shared<CompiledSegment>();
  for (const Tensor& tensor : live) compiled->input_types.push_back(type_of(tensor));

  Backends backends;
  Partitioning partitioning;
  {
    // The whole graph goes before the parts are compiled, so that each weight can be freed once it is packed.
    Segment segment = specialise(program.body(), start, compiled->input_types, live);
    for (const size_t index : segment.deciding) compiled->deciding.emplace_back(index, live[index].clone());
    compiled->end = segment.end;
    compiled->resume = compiled->stop = std::move(segment.next);
    const Target& target = program.target();
    if (target.simplifies()) compiled->passes = simplify(segment.graph);
    if (target.emulation) emulate(segment.graph, *target.emulation);
    backends = backends_for(segment.graph, start, target.backends);
    partitioning = partition(segment.graph, backends);
  }
  for (Partitioning::Part& part : partitioning.parts) {
    const Backend& backend = *backends[part.backend];
    log::debug("compiling {} nodes for {}", part.graph.nodes().size(), backend.name());
    compiled->parts.push_back({&backend, backend.compile(std::move(part.graph)), std::move(part.inputs)});
  }
  compiled->outputs = std::move(partitioning.outputs);
  if (compiled->end == Segment::End::HostNode) prepare_host_node(*compiled, program);
  return compiled;
}

}  // namespace

bool CompiledSegment::fits(std::span<const Tensor> live) const {
  const auto has_type = [](const Tensor& tensor, const TensorType& type) {
    return tensor.type() == type.type && tensor.shape() == type.shape;
  };
  return std::ranges::equal(live, input_types, has_type) && std::ranges::all_of(deciding, [&](const auto& entry) {
           const auto& [index, elements] = entry;
           return std::equal(elements.data(), elements.data() + elements.byte_size(), live[index].data());
         });
}

std::shared_ptr<const CompiledSegment> SegmentCache::get(const Program& program, const Position& start,
                                                         std::span<const Tensor> live) {
  const std::scoped_lock lock(mutex_);
  return segments_.get([&](const auto& segment) { return segment->fits(live); },
                       [&] { return compile(program, start, live); });
}

Program::Program(std::shared_ptr<const Model::Body> body, Target target)
    : body_(std::move(body)), target_(std::move(target)), segments_(std::make_unique<SegmentCache>()) {
  check_operators(*body_);
}

Program::~Program() = default;

}  // namespace tercel
