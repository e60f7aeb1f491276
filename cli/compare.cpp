#include <fmt/core.h>

#include <array>
#include <thread>

#include "base/fail.hpp"
#include "base/log.hpp"
#include "base/relative_error.hpp"
#include "command.hpp"
#include "engine/engine_state.hpp"
#include "eval/changes.hpp"
#include "eval/node_errors.hpp"
#include "model_options.hpp"
#include "output.hpp"
#include "report_files.hpp"
#include "scoring.hpp"
#include "timing.hpp"
#include "workload.hpp"

namespace tercel::cli {
namespace {

using report::Document;
using report::Table;
using Sides = std::array<LoadedModel, 2>;  // The tested one, then the baseline.

/// What a node's own error may be before it counts as diverging.
double usual_tolerance(const Sides& sides) {
  const auto of = [](const LoadedModel& side) {
    const std::string& precision = side.original.state().options().precision;
    return precision == "fp32" ? 1e-4 : precision == "half" ? 5e-3 : 5e-2;
  };
  return std::max(of(sides[0]), of(sides[1]));
}

void add_nodes(Document& document, const std::vector<eval::NodeError>& errors, double tolerance) {
  Table table{"nodes", {"name", "operator", "shape", "own_error", "accumulated_error"}};
  report::Plot plot{
      "error_by_node", "node", "relative L2 error", {{"own"}, {"accumulated"}}, {0, static_cast<double>(errors.size())},
      {1e-8, 1, true}};
  for (const auto& [name, op, shape, own, accumulated] : errors) {
    if (own > 0) plot.curves[0].points.emplace_back(table.rows.size(), own);  // The scale is logarithmic.
    if (!std::isnan(accumulated)) plot.curves[1].points.emplace_back(table.rows.size(), accumulated);
    table.rows.push_back({name, op, to_string(shape), own, accumulated});
  }
  const auto diverging =
      std::ranges::find_if(errors, [&](const eval::NodeError& node) { return node.own > tolerance; });
  document.figures.insert(
      document.figures.end(),
      {{"tolerance", tolerance}, {"first_diverging", diverging != errors.end() ? report::Cell(diverging->name) : NAN}});
  document.tables.insert(document.tables.begin(), std::move(table));
  document.plots.push_back(std::move(plot));
}

/// Collects the objects that only one side finds.
class Changes {
 public:
  Changes(std::vector<std::string> labels, double threshold) : labels_(std::move(labels)), threshold_(threshold) {}

  void add(const std::string& source, const std::vector<eval::Prediction>& tested,
           const std::vector<eval::Prediction>& baseline) {
    for (const auto& [found, other] : eval::only_in(tested, baseline, threshold_))
      note(source, "gained", found, found.score, other);
    gained_ += std::ssize(table_.rows) - gained_ - lost_;
    for (const auto& [found, other] : eval::only_in(baseline, tested, threshold_))
      note(source, "lost", found, other, found.score);
    lost_ = std::ssize(table_.rows) - gained_;
    total_ += std::ranges::count_if(baseline, [&](const eval::Prediction& found) { return found.score >= threshold_; });
  }

  void add_to(Document& document) const {
    document.figures.insert(document.figures.end(),
                            {{"baseline_detections", total_}, {"gained", gained_}, {"lost", lost_}});
    document.tables.push_back(table_);
  }

 private:
  void note(const std::string& source, const char* change, const eval::Prediction& found, double score,
            double baseline) {
    const auto index = static_cast<size_t>(found.category);
    table_.rows.push_back({source, change, index < labels_.size() ? labels_[index] : std::to_string(found.category),
                           fmt::format("{:.0f}, {:.0f}, {:.0f}, {:.0f}", found.box.left, found.box.top, found.box.width,
                                       found.box.height),
                           score, baseline});
  }

  std::vector<std::string> labels_;
  double threshold_;
  Table table_{"changes", {"source", "change", "label", "box", "score", "baseline_score"}};
  int64_t gained_ = 0;
  int64_t lost_ = 0;
  int64_t total_ = 0;
};

/// The sides take turns, so that a slow spell of the machine hits both.
void add_latency(Document& document, const Sides& sides, const std::array<std::vector<Tensor>, 2>& inputs,
                 double seconds) {
  constexpr int kTurns = 5;
  std::array contexts{Context(sides[0].engine), Context(sides[1].engine)};
  std::array<Times, 2> times;
  for (int turn = 0; turn < 2 * kTurns; ++turn) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));  // For the other side's threads to stop spinning.
    contexts.at(turn % 2).run(inputs.at(turn % 2));
    for (double spent = 0; spent == 0 || spent < 1e3 * seconds / (2 * kTurns);) {
      const Clock::time_point start = Clock::now();
      contexts.at(turn % 2).run(inputs.at(turn % 2));
      spent += times.at(turn % 2).emplace_back(milliseconds_since(start));
    }
  }
  Table table{"latency", {"side", "median_ms", "p10_ms", "p90_ms", "p99_ms", "runs"}};
  for (const Times& own : times) {
    table.rows.push_back({table.rows.empty() ? "tested" : "baseline", percentile(own, 0.5), percentile(own, 0.1),
                          percentile(own, 0.9), percentile(own, 0.99), std::ssize(own)});
  }
  document.tables.push_back(std::move(table));
  document.figures.emplace_back("speedup", percentile(times[1], 0.5) / percentile(times[0], 0.5));
}

std::string describe(const LoadedModel& side, const std::string& device) {
  return fmt::format("{} on {} in {}", side.path, device, side.original.state().options().precision);
}

class Compare final : public Command {
 public:
  Usage usage() override {
    return {"compare", "Set a device, a precision or a model beside a baseline",
            "  tercel compare yolox_s.onnx instances_val2017.json --precision int8 --calibration images -o int8.html\n"
            "  tercel compare yolov4.cfg --device cuda --precision half --image street.jpg\n"
            "  tercel compare model.onnx --against reference --input x.npy\n"
            "  tercel compare pruned.onnx coco.json --against-model full.onnx",
            model_.around(scoring_.before(
                workload_.after(
                    {{"--against", &against_, "The baseline's device, then maybe a colon and its precision", "DEVICE"},
                     {"--against-model", &other_model_, "The baseline's model; by default the same", "FILE"},
                     {"--tolerance", &tolerance_, "A node diverges past this error; by default by precision", "E"},
                     {"--seconds", &seconds_, "How long to time for", "S"},
                     reports_.option()},
                    /*with_thresholds=*/false),
                /*dataset_required=*/false))};
  }

  void run() override {
    scoring_.prepare(model_, reports_.prepare());
    const size_t colon = against_.find(':');
    const std::string device = against_.substr(0, colon);
    const std::string precision = colon != std::string::npos ? against_.substr(colon + 1) : "fp32";
    LoadedModel baseline = model_.variant(device, precision, other_model_).load();
    const Sides sides{model_.load(), std::move(baseline)};
    Document document{.title = describe(sides[0], model_.build_options().device) + ", against " +
                               describe(sides[1], device)};

    if (!scoring_.path().empty()) {
      add_accuracy(document, sides);
    } else if (!workload_.image().empty() && is_detector(sides[0])) {
      const media::Image image = media::read_image(workload_.image());
      Changes changes(sides[0].detector_recipe().labels, scoring_.working_threshold());
      changes.add(workload_.image(), scoring_.detect(sides[0], image.view()), scoring_.detect(sides[1], image.view()));
      changes.add_to(document);
    }
    const std::vector<media::Image> examples =
        scoring_.path().empty() ? std::vector<media::Image>() : scoring_.examples(1);
    const std::array inputs{workload_.samples(sides[0], examples).front(),
                            workload_.samples(sides[1], examples).front()};
    if (worst_error(inputs[0], inputs[1]) == 0) {
      add_nodes(document,
                eval::node_errors(*sides[0].engine.state().network(), *sides[1].engine.state().network(), inputs[0]),
                tolerance_ > 0 ? tolerance_ : usual_tolerance(sides));
    }
    try {
      document.figures.emplace_back("output_error",
                                    worst_error(sides[0].engine.run(inputs[0]), sides[1].engine.run(inputs[1])));
      add_latency(document, sides, inputs, seconds_);
    } catch (const Error& error) {
      log::warning("{}", error.what());  // Such as an overflow, which the nodes' errors help to find.
    }
    print(document, json);
    reports_.write(document);
  }

 private:
  static bool is_detector(const LoadedModel& model) {
    try {
      return !model.is_classifier() && model.detector_recipe().task != tasks::Task::Oriented;
    } catch (const Error&) {
      return false;
    }
  }

  void add_accuracy(Document& document, const Sides& sides) {
    const std::array scores{scoring_.score(sides[0]), scoring_.score(sides[1])};
    const std::string& metric = scores[0].metric();
    document.figures = {{metric, scores[0].value()},
                        {"baseline_" + metric, scores[1].value()},
                        {"loss", scores[1].value() - scores[0].value()}};
    if (scores[0].results.empty()) return;
    const eval::Dataset& dataset = scoring_.dataset();
    std::vector<std::string> labels(dataset.categories.size());
    std::ranges::transform(dataset.categories, labels.begin(), &eval::Category::name);
    Changes changes(std::move(labels), scoring_.working_threshold());
    for (size_t i = 0; i < dataset.samples.size(); ++i) {
      changes.add(dataset.samples[i].image.filename().string(), scores[0].results[i], scores[1].results[i]);
    }
    changes.add_to(document);
  }

  ModelOptions model_;
  Scoring scoring_;
  WorkloadOptions workload_;
  ReportFiles reports_;
  std::string against_ = "cpu";
  std::string other_model_;
  double tolerance_ = 0;
  double seconds_ = 2;
};

}  // namespace

std::unique_ptr<Command> compare_command() { return std::make_unique<Compare>(); }

}  // namespace tercel::cli
