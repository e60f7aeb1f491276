#include "backends/cuda/kernels/common.cuh"
#include "backends/cuda/kernels/rounded.hpp"

namespace tercel::cuda {
namespace {

struct Work {
  RoundedProduct product;
  int64_t elements;
};

__global__ void rounded_product(const __grid_constant__ Work work) {
  await_predecessors();
  const int64_t element = thread_number();
  if (element < work.elements)
    work.product.compute<1>(element / work.product.columns, element % work.product.columns, 1);
}

}  // namespace

Launch multiply_rounded(const RoundedProduct& product, int64_t batches) {
  const int64_t elements = batches * product.rows * product.columns;
  return make_flat_launch(rounded_product, {product, elements}, elements);
}

}  // namespace tercel::cuda
