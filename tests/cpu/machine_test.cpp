#include "backends/cpu/machine.hpp"

#include <gtest/gtest.h>
#include <sched.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <map>

#include "tercel/error.hpp"

namespace tercel::cpu {
namespace {

/// The quota that a process sees in a made-up /sys/fs/cgroup.
std::optional<double> quota_in(const std::string& membership, const std::map<std::string, std::string>& files) {
  const auto root = std::filesystem::path(testing::TempDir()) / ("cgroup" + std::to_string(getpid()));
  std::filesystem::create_directories(root);
  std::ofstream(root / "membership") << membership;
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  const std::optional<double> quota = cpu_quota(root / "membership", root);
  std::filesystem::remove_all(root);
  return quota;
}

TEST(Machine, ReadsTheTightestQuotaOfEitherCgroupVersion) {
  EXPECT_EQ(quota_in("0::/\n", {{"cpu.max", "250000 100000\n"}}), 2.5);
  EXPECT_EQ(quota_in("0::/a/b\n", {{"a/b/cpu.max", "400000 100000\n"}, {"a/cpu.max", "50000 50000\n"}}), 1);
  EXPECT_EQ(quota_in("0::/a\n", {{"a/cpu.max", "max 100000\n"}}), std::nullopt);

  const std::string first_version = "5:memory:/docker/x\n2:cpu,cpuacct:/docker/x\n";
  const std::pair<std::string, std::string> period = {"cpu,cpuacct/cpu.cfs_period_us", "100000\n"};
  EXPECT_EQ(quota_in(first_version, {{"cpu,cpuacct/cpu.cfs_quota_us", "300000\n"}, period}), 3);
  EXPECT_EQ(quota_in(first_version, {{"cpu,cpuacct/cpu.cfs_quota_us", "-1\n"}, period}), std::nullopt);
}

TEST(Machine, KeepsToTheAffinityMask) {
  cpu_set_t original;
  ASSERT_EQ(sched_getaffinity(0, sizeof original, &original), 0);
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  EXPECT_EQ(Machine::detect(0).threads, 1);
  EXPECT_EQ(Machine::detect(5).threads, 5);
  sched_setaffinity(0, sizeof original, &original);
}

TEST(Machine, TheEnvironmentCapsTheInstructionSet) {
  for (const Kernels* kernels : supported_kernels()) {
    setenv("TERCEL_CPU_ISA", kernels->name, 1);
    EXPECT_EQ(Machine::detect(1).kernels, kernels);
  }
  setenv("TERCEL_CPU_ISA", "mmx", 1);
  EXPECT_THROW(Machine::detect(1), Error);
  unsetenv("TERCEL_CPU_ISA");
  EXPECT_EQ(Machine::detect(1).kernels, supported_kernels().front());
}

}  // namespace
}  // namespace tercel::cpu
