#include "workload.hpp"

#include <algorithm>
#include <random>

#include "base/fail.hpp"
#include "base/numbers.hpp"
#include "driving.hpp"
#include "engine/engine_state.hpp"
#include "formats/npy.hpp"
#include "tasks/classifier_recipe.hpp"
#include "tasks/detector_recipe.hpp"
#include "tasks/preprocessor.hpp"
#include "tercel/classifier.hpp"
#include "tercel/detector.hpp"

namespace tercel::cli {
namespace {

bool is_settled(const TensorInfo& input) {
  return input.ranked &&
         (input.shape.empty() || std::count(input.shape.begin() + 1, input.shape.end(), kOpenDimension) == 0);
}

/// Uniform from 0 to 1, which makes integers zero: a valid index.
Tensor seeded_input(const TensorInfo& input, std::mt19937& generator) {
  require(is_settled(input), "the input {} is {}; give its shape with --shape, or a tensor with --input", input.name,
          input.ranked ? to_string(input.shape) : "of any shape");
  Shape shape = input.shape;
  std::ranges::replace(shape, kOpenDimension, 1);
  std::vector<float> values(element_count(shape));
  std::ranges::generate(values, [&] { return std::uniform_real_distribution<float>()(generator); });
  return make_tensor(shape, values, input.type);
}

}  // namespace

WorkloadOptions::WorkloadOptions() : threshold_(Detector::kDefaultThreshold), iou_(Detector::kDefaultIou) {}

std::vector<Option> WorkloadOptions::after(std::vector<Option> own, bool with_thresholds) {
  own.insert(own.end(), {{"--image", &image_, "Run on this frame, with the task's pre- and post-processing", "FILE"},
                         {"-i,--input", &inputs_, "A .npy file for each input; by default seeded noise", "FILE"}});
  if (!with_thresholds) return own;
  own.insert(own.end(),
             {{.names = "--threshold", .target = &threshold_, .help = "As for detect", .value = "T", .most = 1},
              {.names = "--iou", .target = &iou_, .help = "As for detect", .value = "T", .most = 1}});
  return own;
}

std::vector<Tensor> WorkloadOptions::tensors(const Engine& engine) const {
  std::vector<Tensor> tensors;
  std::mt19937 generator(0);
  for (const std::string& file : inputs_) tensors.push_back(read_npy(file));
  if (inputs_.empty()) {
    for (const TensorInfo& input : engine.inputs()) tensors.push_back(seeded_input(input, generator));
  }
  return tensors;
}

std::vector<std::vector<Tensor>> WorkloadOptions::samples(const LoadedModel& model,
                                                          std::vector<media::Image> fallback) const {
  if (!image_.empty() && !inputs_.empty()) throw UsageError("give --image or --input, not both");
  if (!image_.empty()) fallback = {media::read_image(image_)};
  if (fallback.empty() || !inputs_.empty()) return {tensors(model.engine)};
  tasks::Preprocessor preprocessor =
      within(model.path, [&] { return tasks::Preprocessor(model.original.state().model()); });
  std::vector<std::vector<Tensor>> all(fallback.size());
  std::ranges::transform(fallback, all.begin(),
                         [&](const media::Image& image) { return preprocessor.inputs_for(image.view()); });
  return all;
}

bool WorkloadOptions::suffices_for(const Engine& engine) const {
  return !image_.empty() || !inputs_.empty() || std::ranges::all_of(engine.inputs(), is_settled);
}

Workload WorkloadOptions::prepare(const LoadedModel& model) const {
  if (!image_.empty() && !inputs_.empty()) throw UsageError("give --image or --input, not both");
  const Engine& engine = model.engine;
  Workload work;
  if (image_.empty()) {
    work.inputs = tensors(engine);
    work.program = engine.state().network();
    work.run = [context = std::make_shared<Context>(engine), inputs = work.inputs] { context->run(inputs); };
    return work;
  }

  // In the kind of memory that a camera loop would use.
  const media::Image decoded = media::read_image(image_);
  const Shape shape{decoded.height(), decoded.width(), media::Image::kChannels};
  const std::shared_ptr<uint8_t[]> pixels = engine.allocate(element_count(shape));
  std::copy_n(decoded.view().pixels, element_count(shape), pixels.get());
  work.image = media::Image(Tensor(DataType::UInt8, shape, pixels.get(), pixels));
  work.frame = tasks::frame_of(work.image.view(), static_cast<float>(threshold_), static_cast<float>(iou_));
  if (tasks::is_pilot(model.original.state().model())) {
    const tasks::PilotRecipe recipe = pilot_recipe(model);
    work.program = tasks::pilot_program(engine, recipe);
    work.run = [pilot = std::make_shared<Pilot>(engine, recipe), frame = work.frame] { pilot->infer(frame.image); };
  } else if (model.is_classifier()) {
    const tasks::ClassifierRecipe recipe = model.classifier_recipe();
    work.program = tasks::classifier_program(engine, recipe);
    work.run = [classifier = std::make_shared<Classifier>(engine, recipe), frame = work.frame] {
      classifier->infer(frame.image);
    };
  } else {
    const tasks::DetectorRecipe recipe = model.detector_recipe();
    work.program = tasks::detector_program(engine, recipe);
    work.run = [detector = std::make_shared<Detector>(engine, recipe), frame = work.frame] {
      detector->infer(frame.image, frame.threshold, frame.iou);
    };
  }
  return work;
}

std::string operator_of(const Step& step) { return step.is_copy() ? "Copy" : std::string(step.op->name()); }

std::string shape_of(const Step& step) { return step.writes.empty() ? "" : to_string(step.writes.front().shape); }

}  // namespace tercel::cli
