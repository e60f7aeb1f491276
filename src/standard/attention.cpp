#include <cmath>

#include "standard/registry.hpp"

namespace tercel::standard {
namespace {

/// [batch, sequence, heads * size] as [batch, heads, sequence, size]. A tensor of four dimensions is that already.
Expr split_heads(const Call& call, size_t input, std::string_view count_name) {
  const Expr x = call[input];
  if (x.rank() == 4) return x;
  const int64_t heads = checked_size(call.integer(count_name), count_name, 1);
  return x.reshape({x.dim(0), x.dim(1), heads, x.dim(2) / heads}).transpose({0, 2, 1, 3});
}

/// Back to the form of the first input.
Expr join_heads(const Call& call, const Expr& y) {
  return call[0].rank() == 4 ? y : y.transpose({0, 2, 1, 3}).reshape({y.dim(0), y.dim(2), y.dim(1) * y.dim(3)});
}

/// Each key or value head serves a run of query heads.
Expr repeat_heads(const Expr& x, int64_t heads) {
  if (x.dim(1) == heads) return x;
  require(x.dim(1) > 0, "there are no heads");
  return x.unsqueeze(2)
      .broadcast({x.dim(0), x.dim(1), heads / x.dim(1), x.dim(2), x.dim(3)})
      .reshape({x.dim(0), heads, x.dim(2), x.dim(3)});
}

/// What is added to the scores: 0 or -infinity for each rule on which keys a query sees, and the model's own mask.
Expr bias_of(const Call& call, const Expr& scores) {
  Expr bias = scores.scalar(0).with_rank(4);
  const auto allow = [&](const Expr& seen) { bias = bias + where(seen, scores.scalar(0), scores.scalar(-HUGE_VAL)); };
  if (call.has(3)) {
    const bool is_boolean = call[3].type() == DataType::Bool;
    const Expr mask = call[3].pad(call[3].axis(-1), 0, scores.dim(3) - call[3].dim(-1), is_boolean ? 0 : -HUGE_VAL);
    if (is_boolean) {
      allow(mask);
    } else {
      bias = bias + mask.cast(scores.type());
    }
  }
  // The queries stand after the cached keys.
  const Expr keys = scores.iota(scores.dim(3));
  Expr queries = plus(scores.iota(scores.dim(2), 2), static_cast<double>(call.has(4) ? call[4].dim(2) : 0));
  if (call.has(6)) {
    allow(keys < call[6].along(0, 4));
    queries = plus(queries + call[6].along(0, 4), static_cast<double>(-scores.dim(2)));
  }
  const int64_t left = call.integer("left_window_size", -1);
  const int64_t right = call.flag("is_causal") ? 0 : call.integer("right_window_size", -1);
  if (left >= 0) allow(plus(queries, static_cast<double>(-left)) <= keys);
  if (right >= 0) allow(keys <= plus(queries, static_cast<double>(right)));
  return bias;
}

/// A query that sees no key gives zeros.
Expr weights_of(const Expr& scores, const Expr& bias) {
  const Expr weights = scores.apply(Softmax{3});
  const Expr blind = equal(bias.reduce(ReduceKind::Max, {3}), bias.scalar(-HUGE_VAL));
  return uniform_value(blind) == 0 ? weights : where(blind, weights.scalar(0), weights);
}

Results attention(const Call& call) {
  const Expr queries = split_heads(call, 0, "q_num_heads");
  const auto with_past = [&](size_t input, size_t past) {
    const Expr present = split_heads(call, input, "kv_num_heads");
    return call.has(past) ? concat({call[past], present}, 2) : present;
  };
  const Expr keys = with_past(1, 4);
  const Expr values = with_past(2, 5);
  const int64_t heads = queries.dim(1);

  const double scale =
      call.has("scale") ? call.get<float>("scale") : 1 / std::sqrt(static_cast<double>(queries.dim(3)));
  std::vector<Expr> stages{matmul(times(queries, scale), repeat_heads(keys, heads).transpose({0, 1, 3, 2}))};
  const Expr bias = bias_of(call, stages.back());
  const float cap = call.real("softcap", 0);
  stages.push_back(cap > 0 ? activate(stages.back(), "ScaledTanh", cap, 1 / cap) : stages.back());
  stages.push_back(stages.back() + bias);
  stages.push_back(weights_of(stages.back(), bias));

  const int64_t shown = call.integer("qk_matmul_output_mode", 0);
  require(shown >= 0 && shown < std::ssize(stages), "qk_matmul_output_mode cannot be {}", shown);
  const bool order_shows = cap > 0 && call.has(3) && call[3].type() != DataType::Bool;
  require(call.opset() > 24 || !(order_shows || (shown == 1 && call.wants(3) && (cap > 0 || uniform_value(bias) != 0))),
          "ONNX's releases disagree on whether softcap or the mask comes first in this opset; export with opset 25");
  return {join_heads(call, matmul(stages.back(), repeat_heads(values, heads))), keys, values, stages[shown]};
}

/// Rotates pairs of each head's leading features by an angle that depends on the position.
Results rotary_embedding(const Call& call) {
  const Expr x = split_heads(call, 0, "num_heads");
  const int64_t half =
      (call.integer("rotary_embedding_dim", 0) > 0 ? call.integer("rotary_embedding_dim") : x.dim(3)) / 2;
  const auto table = [&](size_t input) {
    return (call.has(3) ? call[input].gather(0, call[3]) : call[input]).unsqueeze(1);
  };
  const Expr cos = table(1);
  const Expr sin = table(2);
  const bool interleaved = call.flag("interleaved");
  const Expr first = x.slice(3, 0, half, interleaved ? 2 : 1);
  const Expr second = x.slice(3, interleaved ? 1 : half, half, interleaved ? 2 : 1);
  const size_t pair_axis = interleaved ? 4 : 3;
  const Expr rotated =
      concat({(cos * first - sin * second).unsqueeze(pair_axis), (sin * first + cos * second).unsqueeze(pair_axis)},
             pair_axis);
  return join_heads(call, concat({rotated.reshape({x.dim(0), x.dim(1), x.dim(2), 2 * half}),
                                  x.slice(3, 2 * half, x.dim(3) - 2 * half)},
                                 3));
}

}  // namespace

void define_attention(Registry& registry) {
  registry["Attention"] = {attention};
  registry["RotaryEmbedding"] = {rotary_embedding};
}

}  // namespace tercel::standard
