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

Expr add_masks(const Call& call, Expr scores) {
  const auto as_bias = [&](const Expr& allowed) { return where(allowed, scores.scalar(0), scores.scalar(-HUGE_VAL)); };
  const Expr keys = scores.iota(scores.dim(3));
  if (call.has(3)) {
    const Expr mask = call[3].type() == DataType::Bool ? as_bias(call[3]) : call[3].cast(scores.type());
    scores = scores + mask.pad(mask.axis(-1), 0, scores.dim(3) - mask.dim(-1), -HUGE_VAL);
  }
  if (call.flag("is_causal")) {
    const auto past = static_cast<double>(call.has(4) ? call[4].dim(2) : 0);
    scores = scores + as_bias(keys <= plus(scores.iota(scores.dim(2), 2), past));
  }
  return call.has(6) ? scores + as_bias(keys < call[6].along(0, 4)) : scores;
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
  stages.push_back(add_masks(call, stages.back()));
  const float cap = call.real("softcap", 0);
  stages.push_back(cap > 0 ? activate(stages.back(), "ScaledTanh", cap, 1 / cap) : stages.back());
  stages.push_back(stages.back().apply(Softmax{3}));

  const int64_t shown = call.integer("qk_matmul_output_mode", 0);
  require(shown >= 0 && shown < std::ssize(stages), "qk_matmul_output_mode cannot be {}", shown);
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
