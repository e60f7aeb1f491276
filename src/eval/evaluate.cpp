#include "eval/evaluate.hpp"

#include <algorithm>
#include <numeric>

#include "base/fail.hpp"
#include "base/log.hpp"
#include "eval/classification.hpp"
#include "eval/detection_score.hpp"
#include "media/frames.hpp"

namespace tercel::eval {
namespace {

/// Calls `use(sample, image)` while the next image is decoded, and brings the truths to pixels.
void for_each_image(Dataset& dataset, const std::function<void(size_t, const ImageView&)>& use) {
  std::vector<media::Source> sources;
  sources.reserve(dataset.samples.size());
  for (const Sample& sample : dataset.samples) sources.push_back({sample.image.string()});
  media::FrameReader reader(std::move(sources));
  while (const std::optional<media::Frame> frame = reader.next()) {
    // A score of fewer images than were asked for would pass for the real one.
    require(frame->error.empty(), "{}", frame->error);
    const double width = dataset.fractions ? frame->image.width() : 1;
    const double height = dataset.fractions ? frame->image.height() : 1;
    for (auto& [category, box, area, crowd] : dataset.samples[frame->source].truths) {
      box = {box.left * width, box.top * height, box.width * width, box.height * height};
      area *= width * height;
    }
    use(frame->source, frame->image.view());
  }
  dataset.fractions = false;
}

}  // namespace

Results detect_all(Detector& detector, const std::vector<std::string>& labels, float threshold, float iou,
                   Dataset& dataset, const OnProgress& progress) {
  const std::vector<int> categories = match_categories(labels, dataset);
  Results results(dataset.samples.size());
  for_each_image(dataset, [&](size_t sample, const ImageView& image) {
    for (const Detection& found : detector.infer(image, threshold, iou)) {
      if (found.class_id < 0 || found.class_id >= std::ssize(labels)) {
        fail("the model gave the class {}, but there are {} labels", found.class_id, labels.size());
      }
      const auto [left, top, width, height] = found.box;
      if (const int category = categories[found.class_id]; category >= 0) {
        results[sample].push_back({category, {left, top, width, height}, found.score});
      }
    }
    results[sample].shrink_to_fit();
    progress(std::ssize(results));
  });
  return results;
}

report::Document score_detections(const Results& results, Dataset& dataset, double threshold) {
  if (dataset.fractions) for_each_image(dataset, [](size_t /*sample*/, const ImageView& /*image*/) {});
  DetectionScore score(dataset.categories, threshold);
  for (size_t sample = 0; sample < results.size(); ++sample) score.add(dataset.samples[sample].truths, results[sample]);
  return score.summarise();
}

report::Document score_classifier(Classifier& classifier, const std::vector<std::string>& labels,
                                  const std::filesystem::path& dataset, size_t limit, const OnProgress& progress) {
  ClassificationScore score(labels);
  const auto classify = [&](const ImageView& image, int truth, int64_t total) {
    std::vector<int> best;
    for (const ClassScore& guess : classifier.infer(image, ClassificationScore::kTop)) best.push_back(guess.class_id);
    score.add(truth, best);
    progress(total);
  };

  if (const std::filesystem::path file = IdxDataset::find(dataset); !file.empty()) {
    const IdxDataset images(file, labels.size());
    if (file != dataset) log::info("scoring on {}", file.string());
    std::vector<int64_t> chosen(images.size());
    std::iota(chosen.begin(), chosen.end(), 0);
    thin_out(chosen, limit);
    for (const int64_t index : chosen) classify(images.image(index), images.label(index), std::ssize(chosen));
    return score.summarise();
  }

  Dataset folders = read_class_folders(dataset);
  const std::vector<int> categories = match_categories(labels, folders);
  thin_out(folders.samples, limit);
  for_each_image(folders, [&](size_t sample, const ImageView& image) {
    const auto truth = std::ranges::find(categories, folders.samples[sample].truths.front().category);
    classify(image, static_cast<int>(truth - categories.begin()), std::ssize(folders.samples));
  });
  return score.summarise();
}

std::vector<media::Image> examples_of(std::vector<Sample> samples, size_t count) {
  thin_out(samples, count);
  std::vector<media::Image> images(samples.size());
  std::ranges::transform(samples, images.begin(), [](const Sample& sample) { return media::read_image(sample.image); });
  return images;
}

std::vector<media::Image> class_examples(const std::filesystem::path& dataset, size_t count) {
  const std::filesystem::path file = IdxDataset::find(dataset);
  if (file.empty()) return examples_of(read_class_folders(dataset).samples, count);
  const IdxDataset all(file, UINT8_MAX + 1);
  std::vector<media::Image> images;
  for (int64_t index = 0; index < all.size() && images.size() < count; ++index) {
    const ImageView grey = all.image(index);
    uint8_t* const pixels = images.emplace_back(grey.width, grey.height).row(0);
    for (int i = 0; i < grey.width * grey.height * media::Image::kChannels; ++i)
      pixels[i] = grey.pixels[i / media::Image::kChannels];
  }
  return images;
}

}  // namespace tercel::eval
