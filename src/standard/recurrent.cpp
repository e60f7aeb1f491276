// RNN, GRU and LSTM, unrolled. The input's share of every step is one matrix product.

#include <algorithm>

#include "standard/registry.hpp"

namespace tercel::standard {
namespace {

using Nonlinearity = std::function<Expr(const Expr&)>;

/// One direction of a layer.
struct Direction {
  Expr recurrence;  // [hidden, gates * hidden]
  Expr bias;        // The recurrence's: [gates * hidden]
  std::optional<Expr> peepholes;
  std::vector<Nonlinearity> activations;

  [[nodiscard]] int64_t hidden() const { return recurrence.dim(0); }
  /// `count` of the gates that lie side by side along the last axis.
  [[nodiscard]] Expr gate(const Expr& gates, int64_t first, int64_t count = 1) const {
    return gates.slice(gates.axis(-1), first * hidden(), count * hidden());
  }
};

struct Cell {
  int64_t gates;
  size_t states;
  std::vector<std::string> activations;
  /// The next states, given the input's share of the gates.
  Results (*step)(const Call&, const Direction&, const Expr& input, const Results& states);
};

Results rnn_step(const Call& /*call*/, const Direction& d, const Expr& input, const Results& states) {
  return d.activations[0](input + (matmul(states[0], d.recurrence) + d.bias));
}

Results gru_step(const Call& call, const Direction& d, const Expr& input, const Results& states) {
  const Expr& h = states[0];
  const auto recur = [&](const Expr& x, int64_t first, int64_t count) {
    return matmul(x, d.gate(d.recurrence, first, count)) + d.gate(d.bias, first, count);
  };
  const Expr gates = d.activations[0](d.gate(input, 0, 2) + recur(h, 0, 2));
  const Expr update = d.gate(gates, 0);
  const Expr reset = d.gate(gates, 1);
  const Expr candidate = d.activations[1](
      d.gate(input, 2) + (call.flag("linear_before_reset") ? reset * recur(h, 2, 1) : recur(reset * h, 2, 1)));
  return candidate + update * (h - candidate);
}

/// The gates lie in the order input, output, forget, cell.
Results lstm_step(const Call& call, const Direction& d, const Expr& input, const Results& states) {
  const Expr gates = input + (matmul(states[0], d.recurrence) + d.bias);
  const auto open = [&](int64_t index, const Expr& memory) {
    return d.activations[0](d.peepholes ? d.gate(gates, index) + d.gate(*d.peepholes, index) * memory
                                        : d.gate(gates, index));
  };
  const Expr admit = open(0, states[1]);
  const Expr keep = call.flag("input_forget") ? admit.scalar(1) - admit : open(2, states[1]);
  const Expr memory = keep * states[1] + admit * d.activations[1](d.gate(gates, 3));
  return {open(1, memory) * d.activations[2](memory), memory};
}

/// The activations of all directions. Each takes the next alpha and beta only if it has them.
std::vector<Nonlinearity> activations_of(const Call& call, const Cell& cell, int64_t directions) {
  std::vector<std::string> names;
  for (int64_t d = 0; d < directions; ++d) names.insert(names.end(), cell.activations.begin(), cell.activations.end());
  if (call.has("activations")) {
    const auto& given = call.get<std::vector<std::string>>("activations");
    require(given.size() >= names.size(), "expected {} activations, not {}", names.size(), given.size());
    names.assign(given.begin(), given.begin() + std::ssize(names));
  }
  std::map<std::string_view, size_t> used;
  const auto next = [&](std::string_view list, bool needed) -> std::optional<float> {
    if (!needed || !call.has(list) || used[list] == call.get<std::vector<float>>(list).size()) return std::nullopt;
    return call.get<std::vector<float>>(list)[used[list]++];
  };
  std::vector<Nonlinearity> activations;
  for (const std::string& name : names) {
    const std::optional<float> alpha = next("activation_alpha", parameter_count(name) > 0);
    const std::optional<float> beta = next("activation_beta", parameter_count(name) > 1);
    // The clip bounds the gates, not the memory that an LSTM's third activation reads.
    const float limit = activations.size() % cell.activations.size() == 2 ? 0 : call.real("clip", 0);
    activations.emplace_back([=](const Expr& x) {
      return activate(limit > 0 ? x.unary(UnaryKind::Clip, -limit, limit) : x, name, alpha, beta);
    });
  }
  return activations;
}

/// Steps through time, and returns the outputs [time, batch, hidden]. Past its length, a sequence keeps its states and
/// gives zeros.
Expr run_direction(const Call& call, const Cell& cell, const Direction& direction, const Expr& inputs, bool backwards,
                   Results& states) {
  const int64_t length = checked_size(inputs.dim(0), "the sequence's length", 1);
  std::vector<Expr> outputs;
  for (int64_t i = 0; i < length; ++i) {
    const int64_t time = backwards ? length - 1 - i : i;
    Results next = cell.step(call, direction, inputs.select(0, time), states);
    Expr output = next[0];
    if (call.has(4) && uniform_value(call[4]) != static_cast<double>(length)) {
      const Expr running = call[4].scalar(static_cast<double>(time)) < call[4].along(0, 2);
      output = where(running, output, output.scalar(0));
      for (size_t s = 0; s < states.size(); ++s) next[s] = where(running, next[s], states[s]);
    }
    states = next;
    outputs.push_back(output.unsqueeze(0));
  }
  if (backwards) std::ranges::reverse(outputs);
  return concat(outputs, 0);
}

Results unroll(const Call& call, const Cell& cell) {
  const auto swap_if_batch_first = [&](const Expr& x) {
    return x.transpose(call.flag("layout") ? Axes{1, 0, 2} : Axes{0, 1, 2});
  };
  const Expr x = swap_if_batch_first(call[0]);
  const std::string_view way = call.choice("direction", {"forward", "reverse", "bidirectional"});
  const int64_t directions = way == "bidirectional" ? 2 : 1;
  const int64_t hidden = call[2].dim(2);
  const int64_t width = cell.gates * hidden;
  const std::vector<Nonlinearity> activations = activations_of(call, cell, directions);
  const int64_t each = std::ssize(cell.activations);

  std::vector<std::vector<Expr>> parts(1 + cell.states);
  for (int64_t d = 0; d < directions; ++d) {
    const Expr biases = call.has(3) ? call[3].select(0, d) : x.scalar(0).broadcast({2 * width});
    const Direction direction{call[2].select(0, d).transpose({1, 0}),
                              biases.slice(0, width, width),
                              call.has(7) ? std::optional(call[7].select(0, d)) : std::nullopt,
                              {activations.begin() + d * each, activations.begin() + (d + 1) * each}};
    Results states;
    for (size_t s = 0; s < cell.states; ++s) {
      states.push_back(call.has(5 + s) ? swap_if_batch_first(call[5 + s]).select(0, d)
                                       : x.scalar(0).broadcast({x.dim(1), hidden}));
    }
    const Expr inputs = matmul(x, call[1].select(0, d).transpose({1, 0})) + biases.slice(0, 0, width);
    parts[0].push_back(run_direction(call, cell, direction, inputs, way == "reverse" || d == 1, states).unsqueeze(1));
    for (size_t s = 0; s < cell.states; ++s) parts[1 + s].push_back(states[s].unsqueeze(0));
  }
  Results results = concat(parts[0], 1).move_axis(2, call.flag("layout") ? 0 : 2);
  for (size_t s = 0; s < cell.states; ++s) results.push_back(swap_if_batch_first(concat(parts[1 + s], 0)));
  return results;
}

}  // namespace

void define_recurrent(Registry& registry) {
  registry["RNN"] = {[](const Call& call) { return unroll(call, {1, 1, {"Tanh"}, rnn_step}); }};
  registry["GRU"] = {[](const Call& call) { return unroll(call, {3, 1, {"Sigmoid", "Tanh"}, gru_step}); }};
  registry["LSTM"] = {[](const Call& call) { return unroll(call, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstm_step}); }};
}

}  // namespace tercel::standard
