#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <random>

#include "base/fail.hpp"
#include "base/log.hpp"
#include "base/numbers.hpp"
#include "base/relative_error.hpp"
#include "command.hpp"
#include "driving.hpp"
#include "engine/engine_state.hpp"
#include "eval/bit_budget.hpp"
#include "eval/node_errors.hpp"
#include "model_options.hpp"
#include "output.hpp"
#include "report_files.hpp"
#include "scoring.hpp"
#include "sim/bit_sweep.hpp"
#include "workload.hpp"

namespace tercel::cli {
namespace {

using report::Document;
using report::Plot;
using report::Table;
using Samples = std::vector<std::vector<Tensor>>;
using LayerFormats = std::map<std::string, std::string>;

std::string format_of(int exponent_bits, int fraction_bits) {
  return fmt::format("e{}m{}", exponent_bits, fraction_bits);
}

/// Measures one model in many formats, against itself in fp32.
class Trials {
 public:
  Trials(LoadedModel exact, Scoring& scoring, const WorkloadOptions& workload)
      : exact_(std::move(exact)), scoring_(scoring) {
    constexpr size_t kExamples = 8;
    if (has_dataset()) exact_score_ = scoring.score(exact_);
    samples_ = workload.samples(exact_, has_dataset() ? scoring.examples(kExamples) : std::vector<media::Image>());
    for (const std::vector<Tensor>& inputs : samples_) expected_.push_back(exact_.engine.run(inputs));
  }

  [[nodiscard]] bool has_dataset() const { return !scoring_.path().empty(); }
  [[nodiscard]] std::string metric() const { return has_dataset() ? exact_score_.metric() : "error"; }
  /// Any other metric is an error, and the better the lower it is.
  [[nodiscard]] bool is_accuracy() const { return metric() == "map" || metric() == "accuracy"; }
  [[nodiscard]] double exact_value() const { return has_dataset() ? exact_score_.value() : 0; }
  [[nodiscard]] const Engine& exact() const { return exact_.engine; }
  [[nodiscard]] const std::vector<Tensor>& inputs() const { return samples_.front(); }
  [[nodiscard]] const std::vector<Tensor>& expected() const { return expected_.front(); }

  [[nodiscard]] Engine engine(const std::string& precision, const LayerFormats& layers = {}) const {
    std::map<std::string, std::string> settings;
    for (const auto& [name, format] : layers) settings["format." + name] = format;
    return variant_of(exact(), precision, settings);
  }

  /// Of the outputs: the root mean square over the samples.
  [[nodiscard]] double error(const Engine& tested) const {
    double squares = 0;
    for (size_t i = 0; i < samples_.size(); ++i)
      squares += std::pow(worst_error(tested.run(samples_[i]), expected_[i]), 2);
    return std::sqrt(squares / static_cast<double>(samples_.size()));
  }

  /// The metric. A format in which the outputs are no longer numbers scores nothing.
  [[nodiscard]] double value(const Engine& tested) const {
    const double output_error = error(tested);
    if (!has_dataset()) return output_error;
    const double nothing = is_accuracy() ? 0 : INFINITY;
    try {
      return std::isfinite(output_error) ? scoring_.score({tested, tested, exact_.path}).value() : nothing;
    } catch (const PilotFault&) {
      return nothing;
    }
  }
  [[nodiscard]] double loss(double value) const {
    return is_accuracy() ? exact_value() - value : value - exact_value();
  }
  /// The value that has this loss.
  [[nodiscard]] double worst(double loss) const { return exact_value() + (is_accuracy() ? -loss : loss); }

 private:
  LoadedModel exact_;
  Scoring& scoring_;
  Score exact_score_;
  Samples samples_;
  Samples expected_;
};

/// One seeded pattern, so that every format and level sees the same noise.
std::vector<Tensor> with_noise(std::vector<Tensor> inputs, double level) {
  std::vector<float> values = values_of<float>(inputs.front());
  const auto [least, most] = std::ranges::minmax(values);
  std::mt19937 generator(0);
  std::normal_distribution<float> normal;
  for (float& value : values) value += static_cast<float>(level) * (most - least) * normal(generator);
  inputs.front() = make_tensor(inputs.front().shape(), values, inputs.front().type());
  return inputs;
}

class Sweep final : public Command {
 public:
  Usage usage() override {
    const auto bits = [](const char* name, int* target, const char* help, int least, int most) {
      return Option{
          .names = name, .target = target, .help = help, .value = "N", .least = 1.0 * least, .most = 1.0 * most};
    };
    return {"sweep", "Find the fewest bits that a network needs",
            "  tercel sweep digits.onnx mnist -o sweep.html\n"
            "  tercel sweep yolox_nano.onnx coco.json --limit 50 --from 4 --to 12 --set accumulator=fp32\n"
            "  tercel sweep pilot.onnx --input frame.npy --noise\n"
            "  tercel sweep pilot.onnx --drive -o bits.html",
            model_.around(scoring_.before(
                workload_.after(
                    trips_.before(
                        {{"--drive", &drive_, "Judge each format by driving the simulated car"},
                         {.names = "--style",
                          .target = &style_,
                          .help = "With --drive: round all, or as the published study did",
                          .choices = {"both", "full", "study"}},
                         bits("--from", &from_, "The fewest fraction bits to try", 1, 23),
                         bits("--to", &to_, "The most", 1, 23),
                         bits("--exponent-bits", &exponent_bits_, "Those of every format in the sweep", 2, 8),
                         {"--tolerance", &tolerance_,
                          "The accuracy that may be lost or, with no data set, the outputs' error", "E"},
                         {"--no-layers", &no_layers_, "Do not look for each layer's own format"},
                         {"--noise", &noise_, "Also add rising Gaussian noise to the first input, in each format"},
                         reports_.option()}),
                    /*with_thresholds=*/false),
                /*dataset_required=*/false))};
  }

  void run() override {
    if (from_ > to_) throw UsageError("--from is above --to");
    const BuildOptions options = model_.build_options();
    if (!options.precision.empty() || options.device == "opencv")
      throw UsageError("sweep chooses the precisions itself, on cpu, cuda or reference");
    if (drive_ && (!scoring_.path().empty() || noise_)) throw UsageError("--drive takes no data set and no --noise");
    if (!drive_ && (trips_.given() || style_ != "both")) {
      throw UsageError("--track, --random-track, --speed, --delay and --style go with --drive");
    }
    scoring_.prepare(model_, reports_.prepare());
    Document document = drive_ ? sweep_drives(options) : sweep_metric(options);
    document.title = model_.path();
    print(document, json);
    reports_.write(document);
  }

 private:
  [[nodiscard]] Document sweep_drives(const BuildOptions& options) const {
    sim::BitSweep sweep{trips_.trips(), {}, from_, to_, exponent_bits_, options.threads};
    if (style_ != "study") sweep.styles.push_back(sim::Style::full());
    if (style_ != "full") sweep.styles.push_back(sim::Style::study());
    const LoadedModel model = model_.variant(options.device, "fp32", "").load();
    Progress progress("drives", sweep.drive_count());
    return within(model.path, [&] {
      return sweep.run(
          [&](const std::string& precision, const auto& settings) {
            return variant_of(model.engine, precision, settings, /*threads=*/1);
          },
          [&] { progress.advance(); });
    });
  }

  Document sweep_metric(const BuildOptions& options) {
    const Trials trials(model_.variant(options.device, "fp32", "").load(), scoring_, workload_);
    Document document{
        .figures = {{"metric", trials.metric()}, {"fp32", trials.exact_value()}, {"tolerance", tolerance_}}};

    const std::optional<int> bits = add_formats(document, trials);
    int exponent_bits = exponent_bits_;
    while (bits && exponent_bits > 2 && suffices(trials, trials.engine(format_of(exponent_bits - 1, *bits))))
      --exponent_bits;
    document.figures.emplace_back("cheapest", bits ? report::Cell(format_of(exponent_bits, *bits)) : NAN);
    if (bits && !no_layers_) add_layers(document, trials, exponent_bits, *bits);
    if (noise_) add_noise(document, trials);
    return document;
  }

  [[nodiscard]] bool suffices(const Trials& trials, const Engine& engine) const {
    return trials.loss(trials.value(engine)) <= tolerance_;
  }

  /// Returns the fewest fraction bits from which on every format is within the tolerance: a lucky one does not count.
  std::optional<int> add_formats(Document& document, const Trials& trials) const {
    Table table{"formats", {"format", "fraction_bits", trials.metric(), "loss"}};
    Plot plot{trials.metric() + "_by_format",
              "fraction bits",
              trials.metric(),
              {{"emulated"}, {"tolerance"}},
              {1.0 * from_, 1.0 * to_},
              trials.has_dataset() ? Plot::Range{0, trials.is_accuracy() ? 1 : 3 * trials.worst(tolerance_)}
                                   : Plot::Range{1e-7, 1, true}};
    std::optional<int> fewest;
    for (int bits = from_; bits <= to_; ++bits) {
      const std::string format = format_of(exponent_bits_, bits);
      const double value = trials.value(trials.engine(format));
      log::info("{}: {} {:.4g}", format, trials.metric(), value);
      table.rows.push_back({format, int64_t{bits}, value, trials.loss(value)});
      plot.curves[0].points.emplace_back(bits, value);
      plot.curves[1].points.emplace_back(bits, trials.worst(tolerance_));
      fewest = trials.loss(value) <= tolerance_ ? std::optional(fewest.value_or(bits)) : std::nullopt;
    }
    document.tables.push_back(std::move(table));
    document.plots.push_back(std::move(plot));
    return fewest;
  }

  /// Each layer's need is measured on a few samples. The formats that follow from the needs are then held to the
  /// metric, and widened until they pass or cost as much as the uniform one.
  void add_layers(Document& document, const Trials& trials, int exponent_bits, int uniform) const {
    std::vector<std::string> names;
    std::vector<eval::LayerNeed> needs;
    const Graph graph = eval::simplified_graph(*trials.exact().state().network(), trials.inputs());
    for (const Node* node : graph.nodes()) {
      if (emulated_kind(*node).empty()) continue;
      const auto index = static_cast<size_t>(std::ranges::find(names, node->name) - names.begin());
      if (index == names.size()) names.push_back(node->name), needs.emplace_back();
      needs[index].multiplications += node->flops() / 2;
    }
    Progress progress("layers", std::ssize(names));
    for (size_t i = 0; i < names.size(); ++i, progress.advance()) {
      needs[i].error = trials.error(trials.engine("fp32", {{names[i], format_of(exponent_bits, uniform)}}));
    }
    const auto mean_of = [&](const std::vector<int>& bits) {
      double sum = 0;
      double count = 0;
      for (size_t i = 0; i < bits.size(); ++i) {
        sum += static_cast<double>(bits[i] * needs[i].multiplications);
        count += static_cast<double>(needs[i].multiplications);
      }
      return sum / count;
    };
    const auto value_of = [&](const std::vector<int>& bits) {
      LayerFormats formats;
      for (size_t i = 0; i < bits.size(); ++i) formats[names[i]] = format_of(exponent_bits, bits[i]);
      return trials.value(trials.engine(format_of(exponent_bits, uniform), formats));
    };
    std::vector<int> bits = eval::share_out_bits(needs, uniform, from_, to_);
    double value = NAN;
    while (mean_of(bits) < uniform && !(trials.loss(value = value_of(bits)) <= tolerance_)) {
      for (int& own : bits) own = std::min(own + 1, to_);
    }
    if (!(mean_of(bits) < uniform)) value = value_of(bits = std::vector(names.size(), uniform));

    Table table{"layers", {"name", "format", "multiplications", "error_alone"}};
    Plot plot{"bits_by_layer", "layer", "fraction bits", {{"per layer"}}, {0, static_cast<double>(names.size())},
              {0, 1.0 * to_}};
    for (size_t i = 0; i < names.size(); ++i) {
      table.rows.push_back({names[i], format_of(exponent_bits, bits[i]), needs[i].multiplications, needs[i].error});
      plot.curves[0].points.emplace_back(i, bits[i]);
    }
    document.figures.insert(document.figures.end(),
                            {{"mean_fraction_bits", mean_of(bits)}, {"per_layer_" + trials.metric(), value}});
    document.tables.push_back(std::move(table));
    document.plots.push_back(std::move(plot));
  }

  void add_noise(Document& document, const Trials& trials) const {
    constexpr std::array kLevels{0.0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3};
    Table table{"noise", {"format", "noise", "error", "first_output"}};
    Plot plot{"error_by_noise",
              "noise, as a share of the input's range",
              "relative L2 error",
              {},
              {kLevels[1], kLevels.back(), true},
              {1e-5, 10, true}};
    for (int bits = from_; bits <= to_ + 1; ++bits) {
      const std::string format = bits <= to_ ? format_of(exponent_bits_, bits) : "fp32";
      const Engine engine = trials.engine(format);
      Plot::Curve& curve =
          plot.curves.emplace_back(Plot::Curve{.name = format, .background = bits > from_ && bits <= to_});
      for (const double level : kLevels) {
        const std::vector<Tensor> outputs = engine.run(with_noise(trials.inputs(), level));
        const double error = worst_error(outputs, trials.expected());
        table.rows.push_back({format, level, error, outputs[0].size() > 0 ? values_of<double>(outputs[0])[0] : NAN});
        if (level > 0) curve.points.emplace_back(level, error);
      }
    }
    document.tables.push_back(std::move(table));
    document.plots.push_back(std::move(plot));
  }

  ModelOptions model_;
  Scoring scoring_;
  WorkloadOptions workload_;
  TripOptions trips_;
  ReportFiles reports_;
  bool drive_ = false;
  std::string style_ = "both";
  int from_ = 2;
  int to_ = 20;
  int exponent_bits_ = 8;
  double tolerance_ = 0.01;
  bool no_layers_ = false;
  bool noise_ = false;
};

}  // namespace

std::unique_ptr<Command> sweep_command() { return std::make_unique<Sweep>(); }

}  // namespace tercel::cli
