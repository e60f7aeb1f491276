// Matrix products.

#include <algorithm>
#include <cctype>

#include "ops/matmul.hpp"
#include "standard/registry.hpp"

namespace tercel::standard {
namespace {

Results gemm(const Call& call) {
  const auto matrix = [&](size_t index, std::string_view flag) {
    const Expr x = call[index];
    return call.flag(flag) && x.rank() > 1 ? x.move_axis(x.rank() - 1, x.rank() - 2) : x;
  };
  const Expr product = times(matmul(matrix(0, "transA"), matrix(1, "transB")), call.real("alpha", 1));
  const float beta = call.real("beta", 1);
  return call.has(2) && beta != 0 ? product + times(call[2], beta) : product;
}

/// An operand of Einsum: a tensor with a letter for each axis.
struct Term {
  Expr tensor;
  std::string letters;

  [[nodiscard]] bool has(char letter) const { return letters.contains(letter); }

  /// With its axes in the order of `wanted`, and axes of size 1 for the letters that it lacks.
  [[nodiscard]] Expr arranged(const std::string& wanted) const {
    Axes permutation;
    Shape shape;
    for (const char letter : wanted) {
      if (has(letter)) permutation.push_back(letters.find(letter));
      shape.push_back(has(letter) ? tensor.shape()[permutation.back()] : 1);
    }
    return tensor.transpose(permutation).reshape(shape);
  }

  /// Takes the diagonal where a letter repeats, and sums over the letters that are not `needed`.
  void reduce_to(const std::string& needed) {
    for (size_t axis = letters.size(); axis-- > 0;) {
      const size_t first = letters.find(letters[axis]);
      if (first == axis && needed.contains(letters[axis])) continue;
      if (first != axis) {
        const auto index = [&](size_t at) { return tensor.iota(tensor.shape()[at]).along(at, tensor.rank()); };
        tensor = where(equal(index(first), index(axis)), tensor, tensor.scalar(0));
      }
      tensor = tensor.reduce(ReduceKind::Sum, {axis}).squeeze(axis);
      letters.erase(axis, 1);
    }
  }
};

/// One matrix product: shared letters are batch axes if they are `needed`, and are summed over if not.
Term contract(const Term& a, const Term& b, const std::string& needed) {
  std::string batch;
  std::string summed;
  std::string rows;
  std::string columns;
  for (const char letter : a.letters) (!b.has(letter) ? rows : needed.contains(letter) ? batch : summed) += letter;
  for (const char letter : b.letters) {
    if (!a.has(letter)) columns += letter;
  }
  const Expr left = a.arranged(batch + rows + summed);
  const Expr right = b.arranged(batch + summed + columns);
  const auto as_matrices = [&](const Expr& x, size_t row_axes) {
    Shape shape(x.shape().begin(), x.shape().begin() + batch.size());
    const size_t middle = batch.size() + row_axes;
    shape.insert(shape.end(), {extent(x.shape(), batch.size(), middle), extent(x.shape(), middle, x.rank())});
    return x.reshape(shape);
  };
  const Expr product = matmul(as_matrices(left, rows.size()), as_matrices(right, summed.size()));
  Shape shape(product.shape().begin(), product.shape().end() - 2);
  shape.insert(shape.end(), left.shape().begin() + batch.size(), left.shape().end() - summed.size());
  shape.insert(shape.end(), right.shape().end() - columns.size(), right.shape().end());
  return {product.reshape(shape), batch + rows + columns};
}

/// Spells "..." as `count` letters of its own, which end alike for every count, as broadcasting does.
std::string spell_out(std::string letters, size_t count) {
  std::string own;
  for (size_t i = count; i > 0; --i) own += static_cast<char>(i);
  const size_t dots = letters.find("...");
  return dots == std::string::npos ? letters : letters.replace(dots, 3, own);
}

Results einsum(const Call& call) {
  std::string equation = call.get<std::string>("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::string left = equation.substr(0, arrow) + ',';
  std::vector<Term> terms;
  size_t dotted = 0;
  for (const Expr& operand : call.all()) {
    const std::string letters = left.substr(0, left.find(','));
    left.erase(0, letters.size() + 1);
    const size_t count =
        letters.contains("...") ? operand.rank() + 3 - std::min(letters.size(), operand.rank() + 3) : 0;
    dotted = std::max(dotted, count);
    terms.push_back({operand, spell_out(letters, count)});
    require(terms.back().letters.size() == operand.rank(), "\"{}\" does not fit the operand {}", letters,
            to_string(operand.shape()));
  }
  require(left.empty(), "the equation has more terms than the node has inputs");

  std::string output = arrow == std::string::npos ? "..." : equation.substr(arrow + 2);
  for (char letter = 'A'; letter <= 'z' && arrow == std::string::npos; ++letter) {
    if (std::ranges::count(equation, letter) == 1) output += letter;
  }
  output = spell_out(output, dotted);

  Term result = terms.front();
  for (size_t next = 1; next < terms.size(); ++next) {
    std::string needed = output;
    for (size_t later = next + 1; later < terms.size(); ++later) needed += terms[later].letters;
    result.reduce_to(needed + terms[next].letters);
    terms[next].reduce_to(needed + result.letters);
    result = contract(result, terms[next], needed);
  }
  result.reduce_to(output);
  require(result.letters.size() == output.size(), "the output of \"{}\" has a letter twice, or one that no operand has",
          equation);
  return result.arranged(output);
}

}  // namespace

void define_linear(Registry& registry) {
  registry["MatMul"] = {[](const Call& call) { return matmul(call[0], call[1]); }};
  registry["Gemm"] = {gemm};
  registry["Einsum"] = {einsum};
  registry["Det"] = {[](const Call& call) { return call[0].apply(Determinant{}); }};
}

}  // namespace tercel::standard
