// The real board's driver, on plain files where Linux would have its devices.

#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>

#include "backends/fpga/inference/designs.hpp"
#include "backends/fpga/shell/driver.hpp"
#include "base/fail.hpp"

namespace tercel::fpga {
namespace {

namespace fs = std::filesystem;

class FpgaBoard : public testing::Test {
 protected:
  static constexpr uint32_t kBufferAddress = 0x1E00'0000;

  void SetUp() override {
    save("sys/class/uio/uio0/name", "axi-pmon\n");
    save("sys/class/uio/uio4/name", "tercel\n");
    save(kBuffer / "phys_addr", fmt::format("{:#018x}\n", kBufferAddress));
    save(kBuffer / "size", "65536\n");
    for (const char* name : {"offset", "size", "direction", "for_cpu", "for_device"}) {
      save(kBuffer / fmt::format("sync_{}", name), "");
    }
    save("dev/tercel", std::string(65536, 0));
    save("dev/uio4", std::string(kPageBytes, 0));
    const Design& zybo = inference_designs().back();
    set(Register::Magic, kMagic);
    set(Register::Version, kShellVersion);
    set(Register::Bus, zybo.bus.word());
    for (uint32_t i = 0; i < zybo.identity.size(); ++i) set(identity_word(i), zybo.identity[i]);
  }
  void TearDown() override { fs::remove_all(root); }

  void save(const fs::path& path, const std::string& text) const {
    fs::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text;
  }
  void set(Register which, uint32_t value) const {
    std::fstream(root / "dev/uio4").seekp(std::to_underlying(which)).write(reinterpret_cast<char*>(&value), 4);
  }
  [[nodiscard]] uint32_t get(Register which) const {
    uint32_t value = 0;
    std::ifstream(root / "dev/uio4").seekg(std::to_underlying(which)).read(reinterpret_cast<char*>(&value), 4);
    return value;
  }
  [[nodiscard]] int attribute(const char* name) const {
    int value = 0;
    std::ifstream(root / kBuffer / name) >> value;
    return value;
  }
  [[nodiscard]] std::shared_ptr<Driver> open() const {
    return Driver::open("fpga", inference_designs(), {.root = root});
  }
  void expect_refusal(const std::string& cause) const {
    EXPECT_THAT([&] { return open(); }, testing::ThrowsMessage<Error>(testing::HasSubstr(cause)));
  }

  const fs::path kBuffer = "sys/class/u-dma-buf/tercel";
  const fs::path root = fs::path(testing::TempDir()) / fmt::format("tercel-board-{}", ::getpid());
};

TEST_F(FpgaBoard, GivesTheCoreItsWindowsAndSyncsTheCaches) {
  const auto driver = open();
  EXPECT_EQ(driver->design().name, "zybo");
  const Block program(driver, 100);
  const Block data(driver, 5000);
  data.flush({128, 64});
  EXPECT_EQ(std::tuple(attribute("sync_offset"), attribute("sync_size"), attribute("sync_direction")),
            std::tuple(4224, 64, 1));
  data.invalidate({0, 32});
  EXPECT_EQ(std::tuple(attribute("sync_offset"), attribute("sync_size"), attribute("sync_direction")),
            std::tuple(4096, 32, 2));

  set(Register::Status, status::kFinished);
  set(Register::Cycles, 1234);
  EXPECT_EQ(driver->run(program, data, 64, 1000), 1234);
  EXPECT_EQ(get(Register::ProgramBase), kBufferAddress);
  EXPECT_EQ(get(Register::DataBase), kBufferAddress + kPageBytes);
  EXPECT_EQ(get(Register::DataBytes), 2 * kPageBytes);
  EXPECT_EQ(get(Register::Entry), 64);
}

TEST_F(FpgaBoard, RefusesOtherBitstreams) {
  set(identity_word(1), 16);
  expect_refusal("parameters");
  set(identity_word(0), get(identity_word(0)) + 1);
  expect_refusal("core is I8 version 2, not I8 version 1");
  set(Register::Version, 7);
  expect_refusal("shell is version 7, not 1");
  set(Register::Magic, 0);
  expect_refusal("does not hold Tercel's shell");
}

TEST_F(FpgaBoard, GivesUpOnACoreThatCannotBeStopped) {
  set(Register::Status, status::kBusy);
  expect_refusal("cannot be reset");
}

TEST_F(FpgaBoard, SaysWhatIsMissing) {
  fs::remove_all(root / kBuffer);
  expect_refusal("load the module u-dma-buf");
  fs::remove_all(root / "sys/class/uio/uio4");
  expect_refusal("the device fpga is absent");
}

TEST_F(FpgaBoard, BelongsToOneProcess) {
  const auto driver = open();
  EXPECT_EQ(open(), driver);
  EXPECT_THAT([&] { return open_linux_board(root); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("another process")));
}

}  // namespace
}  // namespace tercel::fpga
