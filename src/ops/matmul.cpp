#include "ops/matmul.hpp"

#include <algorithm>
#include <cmath>

#include "ops/elementwise.hpp"
#include "ops/support.hpp"

namespace tercel {
namespace {

Shape batch_of(const Shape& shape) { return {shape.begin(), shape.end() - 2}; }

/// Integers are multiplied as uint64, which wraps to the same bits as any narrower type would.
template <typename T>
void multiply(const Tensor& left, const Tensor& right, Tensor& output) {
  const std::vector<T> a = values_of<T>(left);
  const std::vector<T> b = values_of<T>(right);
  const Shape batch = batch_of(output.shape());
  const int64_t rows = output.shape()[batch.size()];
  const int64_t columns = output.shape().back();
  const int64_t depth = left.shape().back();
  const Strided a_matrices = Strided::row_major(batch_of(left.shape())).broadcast_to(batch);
  const Strided b_matrices = Strided::row_major(batch_of(right.shape())).broadcast_to(batch);

  std::vector<T> products(output.size());
  T* sums = products.data();
  for_each_index(batch, [&](const auto& index) {
    const T* x = a.data() + position_of(index, a_matrices) * rows * depth;
    const T* y = b.data() + position_of(index, b_matrices) * depth * columns;
    for (int64_t i = 0; i < rows; ++i, sums += columns) {
      for (int64_t k = 0; k < depth; ++k) {
        for (int64_t j = 0; j < columns; ++j) sums[j] += x[i * depth + k] * y[k * columns + j];
      }
    }
  });
  store(output, make_tensor(output.shape(), products, output.type()));
}

/// Gaussian elimination with partial pivoting, in place.
double determinant(double* matrix, int64_t size) {
  const auto row = [&](int64_t i) { return matrix + i * size; };
  double product = 1;
  for (int64_t k = 0; k < size && product != 0; ++k) {
    int64_t pivot = k;
    for (int64_t i = k + 1; i < size; ++i) {
      if (std::abs(row(i)[k]) > std::abs(row(pivot)[k])) pivot = i;
    }
    if (pivot != k) {
      std::swap_ranges(row(k), row(k + 1), row(pivot));
      product = -product;
    }
    product *= row(k)[k];
    for (int64_t i = k + 1; i < size; ++i) {
      const double factor = row(i)[k] / row(k)[k];
      for (int64_t j = k; j < size; ++j) row(i)[j] -= factor * row(k)[j];
    }
  }
  return product;
}

}  // namespace

Types MatMul::infer(const Types& inputs) {
  expect_count(inputs, 2);
  expect_alike(inputs[0], inputs[1]);
  const auto& [type, a] = inputs[0];
  const Shape& b = inputs[1].shape;
  if (a.size() < 2 || a.back() != b[b.size() - 2]) fail("cannot multiply {} by {}", to_string(a), to_string(b));
  Shape shape = broadcast_shape({{type, batch_of(a)}, {type, batch_of(b)}});
  shape.insert(shape.end(), {a[a.size() - 2], b.back()});
  return {{type, shape}};
}

void MatMul::evaluate(const Evaluation& evaluation) {
  Tensor& output = evaluation.outputs[0];
  (is_float(output.type()) ? multiply<double> : multiply<uint64_t>)(evaluation.inputs[0], evaluation.inputs[1], output);
}

int64_t MatMul::flops(const Types& inputs, const Types& outputs) {
  return 2 * outputs[0].size() * inputs[0].shape.back();
}

Types Determinant::infer(const Types& inputs) {
  const auto& [type, shape] = only(inputs);
  expect_float(inputs[0]);
  if (shape.size() < 2 || shape.back() != shape[shape.size() - 2]) fail("{} is not square", to_string(shape));
  return {{type, batch_of(shape)}};
}

void Determinant::evaluate(const Evaluation& evaluation) {
  std::vector<double> matrices = values_of<double>(evaluation.inputs[0]);
  const int64_t size = evaluation.inputs[0].shape().back();
  std::vector<double> results(evaluation.outputs[0].size());
  for (int64_t i = 0; i < std::ssize(results); ++i) results[i] = determinant(matrices.data() + i * size * size, size);
  store(evaluation.outputs[0], results);
}

}  // namespace tercel
