#include "backends/cpu/machine.hpp"

#include <cpuinfo.h>
#include <sched.h>
#include <sys/auxv.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <set>
#include <string>

#include "base/fail.hpp"

namespace tercel::cpu {
namespace {

struct InstructionSet {
  const char* name;
  bool supported;
  Kernels (*make)(bool dot_products);
  bool dot_products = false;
};

std::vector<InstructionSet> instruction_sets() {
  require(cpuinfo_initialize(), "cannot identify the processor; are /proc and /sys mounted?");
#ifdef __x86_64__
  const bool avx2 =
      cpuinfo_has_x86_avx2() && cpuinfo_has_x86_fma3() && cpuinfo_has_x86_f16c() && cpuinfo_has_x86_bmi2();
  const bool avx512 = avx2 && cpuinfo_has_x86_avx512f() && cpuinfo_has_x86_avx512bw() && cpuinfo_has_x86_avx512dq() &&
                      cpuinfo_has_x86_avx512vl();
  return {{"avx512-vnni", avx512 && cpuinfo_has_x86_avx512vnni(), avx512::make_kernels, true},
          {"avx512", avx512, avx512::make_kernels},
          {"avx2-vnni", avx2 && __builtin_cpu_supports("avxvnni") != 0, avx2::make_kernels, true},
          {"avx2", avx2, avx2::make_kernels},
          {"ssse3", cpuinfo_has_x86_ssse3(), ssse3::make_kernels}};
#else
  const bool float16 = (getauxval(AT_HWCAP) & HWCAP_ASIMDHP) != 0;
  return {{"neon-dot", float16 && (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0, neon::make_float16_kernels, true},
          {"neon-fp16", float16, neon::make_float16_kernels},
          {"neon", true, neon::make_kernels}};
#endif
}

const Kernels* widest_allowed() {
  const std::vector<const Kernels*> supported = supported_kernels();
  const char* const cap = std::getenv("TERCEL_CPU_ISA");
  bool allowed = cap == nullptr || *cap == '\0';
  std::string names;
  for (const InstructionSet& set : instruction_sets()) {
    allowed = allowed || std::string_view(set.name) == cap;
    for (const Kernels* kernels : supported) {
      if (allowed && kernels->name == set.name) return kernels;
    }
    names += fmt::format(" {}", set.name);
  }
  require(!allowed, "this processor has none of the instruction sets:{}", names);
  fail("TERCEL_CPU_ISA is '{}'; unset it or use one of:{}", cap, names);
}

/// The cores in the affinity mask. A core's second hardware thread shares its vector units, and so adds nothing.
int allowed_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return static_cast<int>(cpuinfo_get_cores_count());
  std::set<const cpuinfo_core*> cores;
  for (uint32_t index = 0; index < cpuinfo_get_processors_count(); ++index) {
    const cpuinfo_processor& processor = *cpuinfo_get_processor(index);
    if (CPU_ISSET(processor.linux_id, &allowed)) cores.insert(processor.core);
  }
  return static_cast<int>(cores.size());
}

int usable_cores() {
  const int cores = allowed_cores();
  const double quota = cpu_quota("/proc/self/cgroup", "/sys/fs/cgroup").value_or(cores);
  return std::max(1, std::min(cores, static_cast<int>(quota)));
}

size_t cache_per_core() {
  constexpr size_t kLeast = size_t{256} << 10;
  const cpuinfo_processor& processor = *cpuinfo_get_processor(0);
  const cpuinfo_cache* const cache = processor.cache.l2;
  if (cache == nullptr) return kLeast;
  return std::max(kLeast, size_t{cache->size} * processor.core->processor_count / cache->processor_count);
}

/// Version 2 keeps "QUOTA PERIOD" or "max PERIOD" in one file; version 1 has two files, and -1 for no limit.
std::optional<double> quota_of_group(const std::filesystem::path& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

}  // namespace

std::vector<const Kernels*> supported_kernels() {
  static const std::vector<Kernels> tables = [] {
    std::vector<Kernels> made;
    for (const InstructionSet& set : instruction_sets()) {
      if (set.supported) made.emplace_back(set.make(set.dot_products)).name = set.name;
    }
    return made;
  }();
  std::vector<const Kernels*> pointers(tables.size());
  std::transform(tables.begin(), tables.end(), pointers.begin(), [](const Kernels& table) { return &table; });
  return pointers;
}

std::optional<double> cpu_quota(const std::filesystem::path& membership, const std::filesystem::path& mount) {
  std::optional<double> least;
  std::ifstream lines(membership);
  // Each line is "ID:CONTROLLERS:PATH". A limit on any ancestor of the group applies too.
  for (std::string id, controllers, path;
       std::getline(lines, id, ':') && std::getline(lines, controllers, ':') && std::getline(lines, path);) {
    for (auto group = std::filesystem::path(path).relative_path();; group = group.parent_path()) {
      if (const auto quota = quota_of_group(mount / controllers / group))
        least = std::min(*quota, least.value_or(*quota));
      if (group.empty()) break;
    }
  }
  return least;
}

Machine Machine::detect(int threads) {
  return {
      .kernels = widest_allowed(), .cache_bytes = cache_per_core(), .threads = threads > 0 ? threads : usable_cores()};
}

}  // namespace tercel::cpu
