// The shell and the driver, on lists of descriptors that are written out here.

#include "backends/fpga/shell/driver.hpp"

#include <gmock/gmock.h>

#include <random>

#include "backends/fpga/inference/designs.hpp"
#include "backends/fpga/inference/formats.hpp"
#include "tercel/error.hpp"

namespace tercel::fpga {
namespace {

auto fails_with(const std::string& cause) { return testing::ThrowsMessage<Error>(testing::HasSubstr(cause)); }

std::vector<Descriptor> copying(uint32_t from, uint32_t to, uint32_t bytes) {
  return {sealed(Transfer{.header = {Kind::Load}, .memory = Memory::Bank0, .address = from, .bytes = bytes}),
          sealed(Transfer{.header = {Kind::Store}, .memory = Memory::Bank0, .address = to, .bytes = bytes}),
          sealed(Header{Kind::End})};
}

/// A program and four pages of data, with a page before and after the data that is not the core's to touch.
struct Rig {
  static constexpr uint32_t kDataBytes = 4 * kPageBytes;

  explicit Rig(std::shared_ptr<Driver> opened) : driver(std::move(opened)) {
    std::vector<std::byte> noise(kDataBytes);
    std::ranges::generate(noise,
                          [random = std::minstd_rand()] mutable { return static_cast<std::byte>(random() >> 8U); });
    data.write(0, noise);
  }

  void run(const std::vector<Descriptor>& list) const {
    program.write(0, std::as_bytes(std::span(list)));
    driver->run(program, data, 0, 2000);
  }

  static std::vector<std::byte> contents(const Block& block, size_t bytes) {
    block.invalidate({0, bytes});
    const std::byte* start = block.data({0, bytes});
    return {start, start + bytes};
  }

  void expect_copy_works(uint32_t from, uint32_t to, uint32_t bytes) const {
    const std::vector<std::byte> source = contents(data, kDataBytes);
    std::vector<std::byte> expected = source;
    std::copy_n(&source[from], bytes, &expected[to]);
    run(copying(kDataWindow + from, kDataWindow + to, bytes));
    EXPECT_TRUE(contents(data, kDataBytes) == expected) << bytes << " bytes from " << from << " to " << to;
  }

  void expect_guards_untouched() const {
    for (const Block* guard : {&before, &after})
      EXPECT_TRUE(contents(*guard, kPageBytes) == std::vector<std::byte>(kPageBytes));
  }

  std::shared_ptr<Driver> driver;
  Block program{driver, kPageBytes};
  Block before{driver, kPageBytes};
  Block data{driver, kDataBytes};
  Block after{driver, kPageBytes};
};

class EachBoard : public testing::TestWithParam<std::tuple<std::string, std::string>> {
 protected:
  const Rig rig{
      Driver::open(std::get<0>(GetParam()), inference_designs(), {.design = std::get<1>(GetParam()), .stall_seed = 1})};
  std::minstd_rand random;

  uint32_t below(uint32_t limit) { return static_cast<uint32_t>(random() >> 4U) % limit; }
};

TEST_P(EachBoard, CopiesAnyBytesAcrossPages) {
  for (int trial = 0; trial < 40; ++trial) {
    const uint32_t bytes = 1 + below(trial % 2 == 0 ? 40 : 5000);
    rig.expect_copy_works(kPageBytes - below(40), below(Rig::kDataBytes - bytes), bytes);
  }
  rig.expect_copy_works(0, Rig::kDataBytes - 1, 1);
}

TEST_P(EachBoard, RefusesTransfersOutsideItsWindows) {
  const uint32_t end = kDataWindow + Rig::kDataBytes;
  for (const auto& [from, to] :
       {std::pair(kDataWindow, end - 99), std::pair(kDataWindow, 0U), std::pair(kDataWindow, ~0U - 50),
        std::pair(end - 99, kDataWindow), std::pair(kPageBytes, kDataWindow)}) {
    EXPECT_THAT([&] { rig.run(copying(from, to, 100)); }, fails_with("outside its buffer"));
    rig.expect_copy_works(3, 9001, 100);
  }
  rig.expect_guards_untouched();
}

TEST_P(EachBoard, RefusesBadDescriptors) {
  Descriptor damaged = copying(0, kDataWindow, 1)[0];
  damaged[6] ^= 4U;
  for (const Descriptor& bad : {damaged, Descriptor{}, sealed(Header{Kind{9}}), sealed(Compute{{Kind::Compute}}),
                                sealed(Transfer{.header = {Kind::Load}, .memory = Memory::Clock, .bytes = 4}),
                                sealed(Transfer{.header = {Kind::Store}, .memory = Memory::Bank0})}) {
    EXPECT_THAT([&] { rig.run({copying(0, kDataWindow, 8)[0], bad}); },
                fails_with("a bad descriptor, near the descriptor at 0x40"));
    rig.expect_copy_works(1, 5000, 33);
  }
}

TEST_P(EachBoard, NoStoreLeavesTheData) {
  for (int trial = 0; trial < 40; ++trial) {
    const auto step = [&] { return below(2) == 0 ? below(6000) : 0U - below(6000); };
    const Transfer wild{.header = {Kind::Store},
                        .memory = Memory::Bank0,
                        .pieces = static_cast<uint16_t>(1 + below(4)),
                        .rows = static_cast<uint16_t>(1 + below(4)),
                        .address = kDataWindow + below(Rig::kDataBytes),
                        .bytes = 1 + below(700),
                        .piece_step = step(),
                        .row_step = step()};
    try {
      rig.run({copying(kDataWindow, 0, 700)[0], sealed(wild), sealed(Header{Kind::End})});
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr("outside its buffer"));
    }
    rig.expect_guards_untouched();
  }
}

TEST_P(EachBoard, CatchesAMissingFlush) {
  *rig.data.data({70, 1}) ^= std::byte{1};
  EXPECT_THAT([&] { rig.run(copying(kDataWindow, kDataWindow + 5000, 100)); }, fails_with("not flushed"));
  rig.data.flush({70, 1});
  rig.expect_copy_works(0, 6000, 100);
}

TEST_P(EachBoard, CatchesAMissingInvalidation) {
  rig.run(copying(kDataWindow, kDataWindow + 5000, 100));
  EXPECT_THAT([&] { return rig.data.data({5099, 1}); }, fails_with("without invalidating"));
}

INSTANTIATE_TEST_SUITE_P(Fpga, EachBoard,
                         testing::Combine(testing::Values("fpga-sim", "fpga-model"),
                                          testing::Values("ultra96", "zybo")));

TEST(FpgaDriver, StopsAComputationThatDoesNotEnd) {
  const Rig rig(Driver::open("fpga-sim", inference_designs(), {.design = "zybo"}));
  const Compute endless{
      .header = {Kind::Compute}, .words = 9999, .columns = 1, .runs = 9999, .units = 1, .x = {1}, .y = {1}};
  EXPECT_THAT([&] { rig.run({sealed(endless), sealed(Header{Kind::End})}); }, fails_with("hung"));
  rig.expect_copy_works(5, 7000, 300);
}

TEST(FpgaDriver, TheMemoryModelEnforcesTheBurstLength) {
  Design stricter = inference_designs().back();
  stricter.bus.burst_beats /= 2;
  const Rig rig(std::make_shared<Driver>(make_simulator(stricter, {}), inference_designs()));
  EXPECT_THAT([&] { rig.run(copying(kDataWindow, kDataWindow, 1000)); }, fails_with("longer than the port allows"));
}

TEST(FpgaDriver, TheMemoryModelKeepsToItsBandwidth) {
  const Rig rig(Driver::open("fpga-sim", inference_designs()));
  rig.program.write(0, std::as_bytes(std::span<const Descriptor>(copying(kDataWindow, kDataWindow, Rig::kDataBytes))));
  const uint64_t least = 2 * Rig::kDataBytes / 10;
  EXPECT_THAT(rig.driver->run(rig.program, rig.data, 0, least),
              testing::AllOf(testing::Gt(least), testing::Lt(least + 400)));
}

TEST(FpgaDriver, TheBufferIsSharedOutAndTakenBack) {
  const auto driver = Driver::open("fpga-model", inference_designs(), {.buffer_bytes = 4 << 20});
  auto first = std::make_unique<Block>(driver, 2 << 20);
  const Block second(driver, 1 << 20);
  EXPECT_THAT([&] { return Block(driver, 2 << 20); },
              fails_with("it has 4.0 MiB, of which 3.0 are in use, and 2.0 more"));
  first.reset();
  EXPECT_NO_THROW(Block(driver, 2 << 20));
}

}  // namespace
}  // namespace tercel::fpga
