#pragma once

#include <concepts>
#include <memory>

namespace tercel::media {

template <auto Free>
struct Freeing {
  template <typename T>
  void operator()(T* object) const {
    if constexpr (std::invocable<decltype(Free), T*>) {
      Free(object);
    } else {
      Free(&object);
    }
  }
};

/// An object of a C library. `Free` takes the pointer or, as most of FFmpeg's do, its address.
template <typename T, auto Free>
using Owned = std::unique_ptr<T, Freeing<Free>>;

}  // namespace tercel::media
