#include "base/fail.hpp"
#include "formats/keras/keras.hpp"

namespace tercel {

Model read_keras(std::span<const std::byte> /*bytes*/, const Settings& /*settings*/) {
  fail("this Tercel was built with TERCEL_KERAS=OFF; use `tercel convert` or `tercel build` of one that reads Keras");
}

}  // namespace tercel
