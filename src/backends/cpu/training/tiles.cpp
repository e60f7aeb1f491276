#include "backends/cpu/training/tiles.hpp"

namespace tercel::cpu {

bool suits_tiles(const Window& window, int64_t groups, const Shape& image, const Shape& places) {
  const int64_t side = window[0].stride;
  const auto fits = [&](const WindowAxis& axis) {
    return axis.stride == side && axis.dilation == 1 && axis.size <= 3 * side;
  };
  if (groups != 1 || !std::ranges::all_of(window, fits)) return false;
  // In multiply-adds. Transforming one channel of a tile takes as long as this many at each position.
  constexpr int64_t kTransform = 12;
  const int64_t channels = side * side * image[1];
  const int64_t filters = places[1];
  const int64_t tiles = places[0] * ceil_div(places[2], kTileOutputs) * ceil_div(places[3], kTileOutputs);
  const int64_t tiled =
      kTilePositions * ((tiles + 4 * kTransform) * channels * filters + tiles * kTransform * (channels + filters));
  return image[1] >= 8 && tiled < element_count(places) * window[0].size * window[1].size * image[1];
}

Squares::Squares(const View& view, int64_t side) : view_(view), side_(side) {
  const int64_t channels = view.shape[1];
  const int64_t joined = view.pitch() == channels && view.shape[3] % side == 0 ? side : 1;
  for_each_index({side, side / joined}, [&](const auto& at) {
    chunks_.push_back({(at[0] * side + at[1]) * channels, joined * channels,
                       at[0] * view.strides[2] + at[1] * view.pitch(), ceil_div(view.shape[2] - at[0], side),
                       ceil_div(view.shape[3] - at[1], side)});
  });
}

Squares::Origin Squares::origin(int64_t tap, int64_t channel) const {
  const int64_t pixel = channel / view_.shape[1];
  return {tap / 3 * side_ + pixel / side_, tap % 3 * side_ + pixel % side_, channel % view_.shape[1]};
}

Tiles::Tiles(const Squares& covered, const Squares& input, const Site& site)
    : kernels_(site.kernels()),
      // A chunk's last vector is written whole.
      input_pitch_(round_up(input.chunks().back().first + round_up(input.chunks().back().channels, kernels_.lanes),
                            kernels_.lanes)) {
  for_each_index(
      {covered.view().shape[0], ceil_div(covered.height(), kTileOutputs), ceil_div(covered.width(), kTileOutputs)},
      [&](const auto& at) { tiles_.push_back({at[0], at[1] * kTileOutputs, at[2] * kTileOutputs}); });
  const auto fitting =
      static_cast<int64_t>(site.workshop.machine.cache_bytes / 2 / sizeof(float)) / (kTilePositions * input_pitch_);
  blocks_ = ceil_div(std::ssize(tiles_), std::clamp<int64_t>(fitting / 24 * 24, 24, 48));
}

int64_t Tiles::position_step(int64_t pitch) const { return odd_lines(most_in_block() * pitch); }

void Tiles::transform_inputs(const Call& call, const Squares& input, int64_t pad, Range block,
                             float* transformed) const {
  const auto inside = [](int64_t count) { return static_cast<int>(std::clamp<int64_t>(count, 0, kTileInputs)); };
  for (int64_t index = block.begin; index < block.end; ++index, transformed += input_pitch_) {
    const auto [image, y, x] = tiles_[index];
    for (const Squares::Chunk& chunk : input.chunks()) {
      kernels_.transform_input(kTrainingForm,
                               {.image = call.at(Place(input.view())) + image * input.view().strides[0],
                                .corner = (y - pad) * input.row_step() + (x - pad) * input.column_step() + chunk.offset,
                                .row_step = input.row_step(),
                                .column_step = input.column_step(),
                                .first_row = inside(pad - y),
                                .end_row = inside(chunk.height + pad - y),
                                .first_column = inside(pad - x),
                                .end_column = inside(chunk.width + pad - x),
                                .channels = static_cast<int>(chunk.channels),
                                .ahead = kTileOutputs * input.column_step(),
                                .transformed = transformed + chunk.first,
                                .position_step = position_step(input_pitch_)});
    }
  }
}

}  // namespace tercel::cpu
