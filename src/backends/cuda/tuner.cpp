#include "backends/cuda/tuner.hpp"

#include <algorithm>
#include <limits>
#include <set>

#include "base/log.hpp"

namespace tercel::cuda {
namespace {

constexpr size_t kContenders = 200;
constexpr size_t kFinalists = 12;
constexpr int kRepeats = 8;

std::string key_of(const Convolution& conv, const Target& target) {
  const auto axis = [](const Slide& slide) {
    return fmt::format("{}/{}/{}/{}", slide.size, slide.stride, slide.dilation, slide.pad);
  };
  const Image& input = conv.input;
  const Epilogue& epilogue = conv.epilogue;
  const Image& output = epilogue.destinations[0].image;
  return fmt::format(
      "{} {} conv {}x{}x{}x{} to {} window {} {} groups {} activation {} residual {} outputs {} {}", target.device.name,
      input.bytes     ? "int8"
      : target.half() ? "half"
                      : "fp32",
      input.batch, input.channels, input.height, input.width, conv.channels, axis(conv.rows), axis(conv.columns),
      conv.groups, static_cast<int>(epilogue.before.kind), epilogue.residual.channels > 0, epilogue.destination_count,
      output.element_bytes() == input.element_bytes() && output.aligned);
}

/// Neighbouring layers overlap and compete for shared memory, so a variant is timed in turn with the layer before it.
float time_variant(const Convolution& conv, const ConvVariant& variant, const Binder& binder) {
  constexpr int kRuns = 3;
  const Capabilities& device = binder.target.device.capabilities;
  std::vector<Launch> launches(binder.previous.begin(), binder.previous.end());
  launches.push_back(convolve(conv, variant, device));
  const LaunchGraph graph = LaunchGraph::chain(launches, kRepeats, device);
  return least_microseconds(graph, binder.stream, kRuns) / kRepeats;
}

/// The best of each tile shape, since those that differ only in their pipeline behave much alike.
std::vector<RatedVariant> finalists(Convolution conv, std::vector<RatedVariant> variants, const Binder& binder) {
  const float hopeless = 3 * variants.front().microseconds;
  std::erase_if(variants, [&](const RatedVariant& rated) { return rated.microseconds > hopeless; });
  if (variants.size() == 1) return variants;
  variants.resize(std::min(kContenders, variants.size()));

  size_t bytes = 0;
  for (const RatedVariant& rated : variants) bytes = std::max(bytes, packed_weight_bytes(conv, rated.variant));
  const DeviceMemory weights = allocate_on_device(bytes);
  check(cudaMemsetAsync(weights.get(), 0x1D, bytes, binder.stream.get()), "filling memory");
  conv.weights = weights.get();

  const ConvVariant modelled = variants.front().variant;
  for (RatedVariant& rated : variants) {
    const float expected = std::exchange(rated.microseconds, time_variant(conv, rated.variant, binder));
    log::debug("{}: {} took {:.2f} us with its predecessor; expected {:.2f} alone", key_of(conv, binder.target),
               to_string(rated.variant), rated.microseconds, expected);
  }
  std::ranges::stable_sort(variants, {}, &RatedVariant::microseconds);
  std::set<std::tuple<ConvVariant::Kernel, int, int, int>> shapes;
  std::erase_if(variants, [&](const RatedVariant& rated) {
    const ConvVariant& own = rated.variant;
    return !shapes.emplace(own.kernel, own.tile_pixels, own.tile_channels, own.split).second;
  });
  variants.resize(std::min(kFinalists, variants.size()));
  variants.push_back({modelled});
  return variants;
}

}  // namespace

float least_microseconds(const LaunchGraph& graph, const Stream& stream, int runs) {
  const Stopwatch stopwatch;
  double best = std::numeric_limits<double>::max();
  for (int run = 0; run < runs; ++run)
    best = std::min(best, stopwatch.milliseconds(stream, [&] { graph.launch(stream); }));
  return static_cast<float>(1000 * best);
}

ConvVariant choose_variant(const Convolution& conv, const Binder& binder) {
  const Target& target = binder.target;
  const std::vector<RatedVariant> variants = conv_variants(conv, target.half(), target.device.capabilities);
  const std::string key = key_of(conv, target);
  if (binder.shortlists.contains(key)) binder.shortlists[key].steps.insert(&binder.trial.step);
  if (const auto hint = target.options.hints->find(key)) {
    for (const RatedVariant& rated : variants) {
      if (to_string(rated.variant) == *hint) return rated.variant;
    }
  }
  if (!target.options.tune) return variants.front().variant;
  const std::vector<RatedVariant> best = finalists(conv, variants, binder);
  Shortlist& shortlist = binder.shortlists[key] = {.steps = {&binder.trial.step}};
  for (const RatedVariant& rated : best) shortlist.choices.push_back(to_string(rated.variant));
  target.options.hints->set(key, shortlist.choices.front());
  return best.front().variant;
}

}  // namespace tercel::cuda
