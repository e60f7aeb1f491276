#pragma once

#include <random>
#include <vector>

#include "backends/fpga/shell/cached_memory.hpp"
#include "backends/fpga/shell/rtl.hpp"

namespace tercel::fpga {

/// The bursts that a port may have under way in each direction.
inline constexpr size_t kOpenBursts = 16;

/// The AXI slaves before the DDR: one bandwidth for all ports and both directions, and a fixed latency. It holds the
/// masters to the protocol and to their bus's parameters.
///
/// A read sees the memory as it is when its address is taken, and a write changes it only with its response, which is
/// the worst that AXI allows.
class Ddr {
 public:
  Ddr(const MasterPins& pins, CachedMemory& memory, const Design& design, const BoardOptions& options);
  ~Ddr();

  /// Sets the slaves' outputs for a cycle.
  void drive();
  /// Sees what crosses at the cycle's edge.
  void sample();
  /// Ends a Mishap::Hang.
  void wake();
  /// Throws if a master has broken a rule.
  void check_protocol();
  /// Whether a channel is to be held up in this cycle.
  bool stalls();

 private:
  struct Burst;
  struct Port;

  bool spend_beat();
  bool befalls(Mishap mishap);
  void expect(bool rule, const char* breach);
  void drive_reads(Port& port);
  void drive_writes(Port& port);
  Burst* accept(const MasterPins::Address& pins, Port& port, bool writes);
  void sample_reads(Port& port);
  void sample_writes(Port& port);

  MasterPins pins_;
  CachedMemory& memory_;
  Bus bus_;
  double bytes_per_cycle_;
  uint64_t latency_;
  Mishap mishap_;
  bool stalling_;
  std::minstd_rand random_;

  std::vector<Port> ports_;
  uint64_t now_ = 0;
  double credit_ = 0;  ///< Bytes that may cross now.
  size_t first_served_ = 0;
  unsigned stall_sixteenths_ = 0;
  bool hung_ = false;
  const char* breach_ = nullptr;
};

}  // namespace tercel::fpga
