#include "standard/registry.hpp"

namespace tercel::standard {

const Registry& registry() {
  static const Registry instance = [] {
    Registry all;
    for (const auto define :
         {define_attention, define_convolution, define_data_dependent, define_indexing, define_linear, define_math,
          define_normalisation, define_quantisation, define_random, define_recurrent, define_reduction, define_regions,
          define_resampling, define_shapes, define_signal}) {
      define(all);
    }
    return all;
  }();
  return instance;
}

}  // namespace tercel::standard
