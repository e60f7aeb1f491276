#include <map>

#include "base/log.hpp"
#include "command.hpp"
#include "compilation.hpp"
#include "engine/engine_state.hpp"
#include "model_options.hpp"
#include "output.hpp"
#include "workload.hpp"

namespace tercel::cli {
namespace {

using report::Document;
using report::Table;

Table describe_tensors(std::string name, const std::vector<TensorInfo>& tensors) {
  Table table{std::move(name), {"name", "type", "shape"}};
  for (const TensorInfo& tensor : tensors) {
    table.rows.push_back(
        {tensor.name, std::string(name_of(tensor.type)), tensor.ranked ? to_string(tensor.shape) : "any"});
  }
  return table;
}

Table describe_counts(std::string name, std::vector<std::string> columns,
                      const std::map<std::string, int64_t>& counts) {
  Table table{std::move(name), std::move(columns), {}, Table::Form::Pairs};
  for (const auto& [key, count] : counts) table.rows.push_back({key, count});
  return table;
}

Document describe_model(const Model::Body& body) {
  std::map<std::string, int64_t> operators;
  for (const Model::Node& node : body.nodes) ++operators[node.type];
  int64_t parameters = 0;
  int64_t bytes = 0;
  for (const auto& [name, tensor] : body.constants) {
    parameters += tensor.size();
    bytes += static_cast<int64_t>(tensor.byte_size());
  }
  return {.figures = {{"nodes", std::ssize(body.nodes)}, {"parameters", parameters}, {"weight_bytes", bytes}},
          .tables = {describe_tensors("inputs", body.inputs), describe_tensors("outputs", body.outputs),
                     describe_counts("operators", {"type", "nodes"}, operators)}};
}

void describe_compilation(const Report& compiled, const std::optional<Coprocessor>& core, Document& document) {
  Table passes{"passes", {"name", "nodes_before", "nodes_after"}};
  for (const auto& [name, before, after] : compiled.passes) {
    passes.rows.push_back({name, static_cast<int64_t>(before), static_cast<int64_t>(after)});
  }

  Table steps{"steps", {"name", "operator", "device", "kernel", "shape", "flops"}};
  std::map<std::string, int64_t> placement;
  int64_t flops = 0;
  int64_t int8_flops = 0;
  int64_t arena_bytes = 0;
  for (const auto& [device, schedule] : compiled.partitions) {
    arena_bytes += static_cast<int64_t>(schedule.arena_bytes);
    for (const Step& step : schedule.steps) {
      steps.rows.push_back({step.name, operator_of(step), device, step.kernel, shape_of(step), step.flops});
      flops += step.flops;
      int8_flops += step.int8_flops;
      ++placement[device];
    }
  }
  Table host_nodes{"host_nodes", {"name"}};
  for (const std::string& name : compiled.host_nodes) host_nodes.rows.push_back({name});

  document.figures.insert(document.figures.end(),
                          {{"flops", flops}, {"int8_flops", int8_flops}, {"arena_bytes", arena_bytes}});
  if (core) add_cycles(*core, compiled, {}, document, &steps);
  document.tables.insert(document.tables.end(),
                         {passes, steps, host_nodes, describe_counts("placement", {"device", "steps"}, placement)});
}

class Inspect final : public Command {
 public:
  Usage usage() override {
    return {"inspect", "Show a model's shapes, cost, passes and placement",
            "  tercel inspect yolov4.cfg\n"
            "  tercel inspect yolox_s.onnx --device cuda --image street.jpg",
            model_.around(workload_.after({}))};
  }

  void run() override {
    const LoadedModel model = model_.load();
    Document document = describe_model(model.original.state().model().body);
    document.title = model_.path();
    if (workload_.suffices_for(model.engine)) {
      describe_compilation(report_of(model, workload_), coprocessor_of(model.engine), document);
    } else {
      log::info("the input shapes are open; give them with --shape to see the passes, steps and placement");
    }
    print(document, json);
  }

 private:
  ModelOptions model_;
  WorkloadOptions workload_;
};

}  // namespace

std::unique_ptr<Command> inspect_command() { return std::make_unique<Inspect>(); }

}  // namespace tercel::cli
