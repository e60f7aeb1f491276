#include "backends/cpu/memory.hpp"

#include <sys/mman.h>

#include <new>

#include "base/host_device.hpp"

namespace tercel::cpu {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

class HugePages : public std::pmr::memory_resource {
  void* do_allocate(size_t bytes, size_t /*alignment*/) override {
    bytes = round_up(bytes, kHugePage);
    void* const pages = ::operator new(bytes, std::align_val_t{kHugePage});
    madvise(pages, bytes, MADV_HUGEPAGE);  // Only advice: ordinary pages serve if it is refused.
    return pages;
  }
  void do_deallocate(void* pages, size_t /*bytes*/, size_t /*alignment*/) override {
    ::operator delete(pages, std::align_val_t{kHugePage});
  }
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

/// Never destroyed, because an engine with static storage may outlive it.
std::pmr::memory_resource* huge_pages() {
  static auto* const resource = new HugePages;
  return resource;
}

}  // namespace

Arena::Arena() : blocks_(kHugePage - 2 * kAlignment, huge_pages()) {}

}  // namespace tercel::cpu
