#pragma once

#include <gtest/gtest.h>

#include <filesystem>

namespace tercel::cuda {

inline bool has_gpu() { return std::filesystem::exists("/dev/nvidiactl"); }

/// Skips on a machine without an NVIDIA driver. With one, a failure to open the card fails the test.
class GpuTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!has_gpu()) GTEST_SKIP() << "this machine has no NVIDIA GPU";
  }
};

}  // namespace tercel::cuda
