#include "formats/stored_tensor.hpp"

#include <cstdint>
#include <utility>

#include "base/fail.hpp"

namespace tercel {

Tensor stored_tensor(DataType type, Shape shape, const FileBytes& stored) {
  const Tensor view(type, std::move(shape), const_cast<std::byte*>(stored.bytes.data()), stored.owner);
  if (view.byte_size() != stored.bytes.size()) {
    fail("a {} {} tensor takes {} bytes, but {} are stored", name_of(type), to_string(view.shape()), view.byte_size(),
         stored.bytes.size());
  }
  const bool aligned = reinterpret_cast<uintptr_t>(view.data()) % size_of(type) == 0;
  return aligned && stored.owner ? view : view.clone();
}

}  // namespace tercel
