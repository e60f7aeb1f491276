#include "backends/cuda/tuner.hpp"

#include <algorithm>
#include <limits>

#include "base/log.hpp"

namespace tercel::cuda {
namespace {

constexpr size_t kContenders = 400;
constexpr size_t kFinalists = 6;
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
float time_variant(const Convolution& conv, const ConvVariant& variant, const Binder& binder, int runs) {
  const Capabilities& device = binder.target.device.capabilities;
  std::vector<Launch> launches(binder.previous.begin(), binder.previous.end());
  launches.push_back(convolve(conv, variant, device));
  const LaunchGraph graph = LaunchGraph::chain(launches, kRepeats, device);
  const Stopwatch stopwatch;
  double best = std::numeric_limits<double>::max();
  for (int run = 0; run < runs; ++run) {
    best = std::min(best, stopwatch.milliseconds(binder.stream, [&] { graph.launch(binder.stream); }));
  }
  return 1000 * best / kRepeats;
}

ConvVariant fastest(Convolution conv, std::vector<RatedVariant> variants, const Binder& binder) {
  const float hopeless = 3 * variants.front().microseconds;
  std::erase_if(variants, [&](const RatedVariant& rated) { return rated.microseconds > hopeless; });
  if (variants.size() == 1) return variants.front().variant;

  size_t bytes = 0;
  for (const RatedVariant& rated : variants) bytes = std::max(bytes, packed_weight_bytes(conv, rated.variant));
  const DeviceMemory weights = allocate_on_device(bytes);
  check(cudaMemsetAsync(weights.get(), 0x1D, bytes, binder.stream.get()), "filling memory");
  conv.weights = weights.get();

  for (const auto& [count, runs] : {std::pair{kContenders, 3}, std::pair{kFinalists, 15}}) {
    variants.resize(std::min(count, variants.size()));
    for (RatedVariant& rated : variants) {
      const float modelled = rated.microseconds;
      rated.microseconds = time_variant(conv, rated.variant, binder, runs);
      log::debug("{}: {} took {:.2f} us with its predecessor; expected {:.2f} alone", key_of(conv, binder.target),
                 to_string(rated.variant), rated.microseconds, modelled);
    }
    std::ranges::stable_sort(variants, {}, &RatedVariant::microseconds);
  }
  return variants.front().variant;
}

}  // namespace

ConvVariant choose_variant(const Convolution& conv, const Binder& binder) {
  const Target& target = binder.target;
  const std::vector<RatedVariant> variants = conv_variants(conv, target.half(), target.device.capabilities);
  const std::string key = key_of(conv, target);
  if (const auto hint = target.options.hints->find(key)) {
    for (const RatedVariant& rated : variants) {
      if (to_string(rated.variant) == *hint) return rated.variant;
    }
  }
  if (!target.options.tune) return variants.front().variant;
  const ConvVariant best = fastest(conv, variants, binder);
  target.options.hints->set(key, to_string(best));
  return best;
}

}  // namespace tercel::cuda
