#pragma once

#include <cstdint>

namespace tercel::test {

/// How often operator new has been called. Under a sanitizer it stays at zero.
int64_t allocation_count();

}  // namespace tercel::test
