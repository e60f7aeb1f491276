#pragma once

#include <initializer_list>
#include <random>
#include <string>
#include <vector>

#include "base/relative_error.hpp"
#include "ops/expr.hpp"
#include "ops/window.hpp"
#include "standard/as_model.hpp"

namespace tercel::test {

/// A graph under construction, with seeded inputs and weights.
class Sketch {
 public:
  explicit Sketch(unsigned seed = 0) : random_(seed) {}

  /// From `low` to `high`, both included.
  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(random_() % (high - low + 1)); }
  bool chance(int64_t one_in) { return between(1, one_in) == 1; }
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

  /// Normally distributed.
  Tensor noise(const Shape& shape, float deviation = 1);
  Expr input(const Shape& shape, float deviation = 1) { return input(noise(shape, deviation)); }
  Expr input(const Tensor& elements);
  Expr weights(const Shape& shape, float deviation = 1) { return {graph, graph.constant(noise(shape, deviation))}; }

  /// With weights that keep the activations near one.
  Expr conv(const Expr& x, int64_t filters, const Window& window, int64_t groups = 1);
  Expr conv(const Expr& x, int64_t filters, int64_t radius = 0) {
    return conv(x, filters, Window(2, WindowAxis::centred(radius)));
  }
  Expr activation(const Expr& x);
  /// A window that fits an axis of `size` elements.
  WindowAxis window_axis(int64_t size);

  void finish(const std::vector<Expr>& outputs) { graph.set_outputs({outputs.begin(), outputs.end()}); }

  Graph graph;
  std::vector<Tensor> inputs;

 private:
  std::mt19937 random_;
};

/// Odd sizes, shared consumers, views and joins, from `nodes` random steps.
void add_random_network(Sketch& sketch, int nodes);

/// The graph's outputs by plain evaluation.
std::vector<Tensor> evaluate(const Graph& graph, const std::vector<Tensor>& inputs, const Frame& frame = {});

/// A machine with an NVIDIA driver has to pass on "cuda".
bool is_present(std::string_view device);

/// The operators' names in order, with spaces between.
std::string operators_of(const Graph& graph);

}  // namespace tercel::test
