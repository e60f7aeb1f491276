#include "train/loader.hpp"

#include <algorithm>
#include <numeric>

#include "base/fail.hpp"

namespace tercel::train {

std::vector<Tensor> allocate_batch(const Types& types, const Backend& device) {
  std::vector<Tensor> batch;
  for (const TensorType& type : types) {
    const std::shared_ptr<uint8_t[]> memory = device.allocate(type.size() * size_of(type.type));
    batch.emplace_back(type.type, type.shape, memory.get(), memory);
  }
  return batch;
}

Loader::Loader(const Task& task, const Recipe& recipe, int64_t first_step, const Backend& device, int threads)
    : task_(task), recipe_(recipe), begun_(first_step), taken_(first_step) {
  const Types types = task.batch_types(Split::Training, recipe.batch);
  // Small batches are made many at a time, so that the threads seldom have to be woken.
  constexpr int64_t kElementsAhead = 1 << 21;
  slots_.resize(kHeld +
                std::max<int64_t>(2 * int64_t{threads}, std::min<int64_t>(kElementsAhead / types.front().size(), 64)));
  for (Slot& slot : slots_) slot.batch = allocate_batch(types, device);
  for (int i = 0; i < threads; ++i) workers_.emplace_back([this](const std::stop_token& stop) { work(stop); });
}

std::span<const Tensor> Loader::next() {
  std::unique_lock lock(mutex_);
  const Slot& slot = slots_[taken_ % slots_.size()];
  ready_.wait(lock, [&] { return slot.step == taken_; });
  if (slot.failure) std::rethrow_exception(slot.failure);
  ++taken_;
  if (2 * free_slots() >= std::ssize(slots_) - kHeld) room_.notify_all();
  return slot.batch;
}

void Loader::work(const std::stop_token& stop) {
  Order order;
  std::unique_lock lock(mutex_);
  while (room_.wait(lock, stop, [&] { return free_slots() > 0; }) && !stop.stop_requested() && begun_ < recipe_.steps) {
    const int64_t step = begun_++;
    Slot& slot = slots_[step % slots_.size()];
    lock.unlock();
    try {
      fill(step, slot.batch, order);
    } catch (...) {
      slot.failure = std::current_exception();
    }
    lock.lock();
    slot.step = step;
    ready_.notify_one();
  }
}

void Loader::fill(int64_t step, std::span<Tensor> batch, Order& order) const {
  const int64_t count = task_.count(Split::Training);
  for (int64_t row = 0; row < recipe_.batch; ++row) {
    const int64_t position = step * recipe_.batch + row;
    Random random(recipe_.seed, Random::Use::Augmentation, position);
    const int64_t example = example_at(position, order);
    // The next example stands in for a damaged one.
    for (int64_t skipped = 0; !task_.load(Split::Training, (example + skipped) % count,
                                          recipe_.augment ? &random : nullptr, {batch, row});) {
      require(++skipped < count, "none of the training images can be read");
    }
  }
}

int64_t Loader::example_at(int64_t position, Order& order) const {
  const int64_t count = task_.count(Split::Training);
  if (count == kEndless) return position;
  if (order.epoch != position / count) {
    order.epoch = position / count;
    order.examples.resize(count);
    std::iota(order.examples.begin(), order.examples.end(), 0);
    Random random(recipe_.seed, Random::Use::Order, order.epoch);
    for (int64_t i = 1; i < count; ++i) std::swap(order.examples[i], order.examples[random.below(i + 1)]);
  }
  return order.examples[position % count];
}

}  // namespace tercel::train
