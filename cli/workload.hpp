#pragma once

#include <functional>
#include <string>
#include <vector>

#include "command.hpp"
#include "engine/program.hpp"
#include "media/image.hpp"
#include "model_options.hpp"

namespace tercel::cli {

/// One run of a model, for `bench` and `inspect` to repeat and to take apart.
struct Workload {
  std::shared_ptr<const Program> program;
  std::vector<Tensor> inputs;
  media::Image image;
  Frame frame;
  std::function<void()> run;  ///< Through the public interface.
};

class WorkloadOptions {
 public:
  WorkloadOptions();

  /// These options after the command's `own`.
  std::vector<Option> after(std::vector<Option> own, bool with_thresholds = true);

  /// Whether there is enough to run on: files, or shapes that are open in the batch at most.
  [[nodiscard]] bool suffices_for(const Engine& engine) const;
  [[nodiscard]] Workload prepare(const LoadedModel& model) const;

  /// Inputs for the network alone: those of --image or --input, or else of the `fallback` images, or else noise.
  [[nodiscard]] std::vector<std::vector<Tensor>> samples(const LoadedModel& model,
                                                         std::vector<media::Image> fallback) const;
  [[nodiscard]] const std::string& image() const { return image_; }

 private:
  [[nodiscard]] std::vector<Tensor> tensors(const Engine& engine) const;

  std::string image_;
  std::vector<std::string> inputs_;
  double threshold_;
  double iou_;
};

/// A step's operator and the shape of its result, for tables.
std::string operator_of(const Step& step);
std::string shape_of(const Step& step);

}  // namespace tercel::cli
