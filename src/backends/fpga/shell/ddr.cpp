#include "backends/fpga/shell/ddr.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/fail.hpp"

namespace tercel::fpga {
namespace {

constexpr uint8_t kSlaveError = 2;
constexpr uint8_t kDecodeError = 3;
constexpr size_t kWidestBeat = 16;

bool flag(const uint8_t* pins, unsigned port) { return (*pins >> port & 1U) != 0; }

void set_bits(uint8_t* pins, unsigned port, unsigned value, unsigned width = 1) {
  *pins = static_cast<uint8_t>((*pins & ~(((1U << width) - 1) << (port * width))) | value << (port * width));
}

template <typename Value>
Value element(const void* pins, unsigned port, size_t bytes = sizeof(Value)) {
  Value value{};
  std::memcpy(&value, static_cast<const std::byte*>(pins) + port * bytes, bytes);
  return value;
}

/// What a master offers on a channel, which must stay as it is until it is taken.
template <typename Payload>
class Offer {
 public:
  bool is_kept(bool valid, bool ready, const Payload& payload) {
    const bool kept = !waiting_ || (valid && payload == payload_);
    waiting_ = valid && !ready;
    payload_ = payload;
    return kept;
  }
  [[nodiscard]] bool waiting() const { return waiting_; }

 private:
  bool waiting_ = false;
  Payload payload_{};
};

struct WriteBeat {
  std::array<std::byte, kWidestBeat> data{};
  uint16_t strobes = 0;
  bool last = false;

  bool operator==(const WriteBeat&) const = default;
};

}  // namespace

struct Ddr::Burst {
  uint32_t address = 0;
  size_t beats = 0;
  size_t moved = 0;
  uint64_t due = 0;
  uint8_t response = 0;
  std::array<std::byte, kPageBytes> data;
  std::array<uint16_t, 256> strobes;
};

struct Ddr::Port {
  /// The bursts from number `answered` to `accepted`.
  struct Queue {
    std::array<Burst, kOpenBursts> bursts;
    size_t accepted = 0;
    size_t answered = 0;
    Offer<std::pair<uint32_t, uint8_t>> offer;

    Burst& operator[](size_t number) { return bursts[number % kOpenBursts]; }
    [[nodiscard]] bool has_room() const { return accepted - answered < kOpenBursts; }
    bool is_due(uint64_t now) { return answered < accepted && (*this)[answered].due <= now; }
  };

  unsigned index = 0;
  Queue reads;
  Queue writes;
  size_t filled = 0;  ///< The writes that have all their beats.
  Offer<WriteBeat> write_offer;
  bool gives_beat = false;
  bool takes_beat = false;
  bool responds = false;
};

Ddr::Ddr(const MasterPins& pins, CachedMemory& memory, const Design& design, const BoardOptions& options)
    : pins_(pins),
      memory_(memory),
      bus_(design.bus),
      bytes_per_cycle_(options.bytes_per_cycle(design)),
      latency_(options.ddr_latency),
      mishap_(options.mishap),
      stalling_(options.stall_seed != 0),
      random_(options.stall_seed),
      ports_(bus_.ports) {
  require(bus_.ports <= 4 && bus_.beat_bytes >= 8 && bus_.beat_bytes <= kWidestBeat,
          "the DDR model has up to four ports of 64 or 128 bits");
  for (unsigned i = 0; i < bus_.ports; ++i) ports_[i].index = i;
}

Ddr::~Ddr() = default;

void Ddr::wake() { hung_ = false; }

void Ddr::check_protocol() {
  if (const char* breach = std::exchange(breach_, nullptr)) fail("the FPGA's core broke the AXI protocol: {}", breach);
}

bool Ddr::stalls() { return stalling_ && (random_() >> 8U) % 16 < stall_sixteenths_; }

bool Ddr::spend_beat() {
  if (hung_ || credit_ < bus_.beat_bytes || stalls()) return false;
  credit_ -= bus_.beat_bytes;
  return true;
}

bool Ddr::befalls(Mishap mishap) { return mishap_ == mishap && std::exchange(mishap_, Mishap::None) == mishap; }

void Ddr::expect(bool rule, const char* breach) {
  if (!rule && breach_ == nullptr) breach_ = breach;
}

void Ddr::drive() {
  // Bandwidth that goes unused is lost, but for the part of a beat.
  credit_ = std::min<double>(credit_, bus_.beat_bytes) + bytes_per_cycle_;
  if (stalling_ && now_ % 128 == 0) stall_sixteenths_ = std::array{0, 2, 8, 14}[(random_() >> 8U) % 4];
  ++now_;
  const size_t channels = 2 * ports_.size();
  for (size_t turn = 0, channel = first_served_; turn < channels; ++turn) {
    const double before = credit_;
    channel % 2 == 0 ? drive_reads(ports_[channel / 2]) : drive_writes(ports_[channel / 2]);
    if (++channel == channels) channel = 0;
    if (credit_ != before) first_served_ = channel;
  }
}

void Ddr::drive_reads(Port& port) {
  set_bits(pins_.ar.ready, port.index, port.reads.has_room() && !stalls());
  if (!port.gives_beat && port.reads.is_due(now_) && spend_beat()) {
    port.gives_beat = true;
    const Burst& burst = port.reads[port.reads.answered];
    std::memcpy(static_cast<std::byte*>(pins_.rdata) + size_t{port.index} * bus_.beat_bytes,
                &burst.data[burst.moved * bus_.beat_bytes], bus_.beat_bytes);
    set_bits(pins_.rresp, port.index, burst.response, 2);
    set_bits(pins_.rlast, port.index, burst.moved + 1 == burst.beats);
  }
  set_bits(pins_.rvalid, port.index, port.gives_beat);
}

void Ddr::drive_writes(Port& port) {
  set_bits(pins_.aw.ready, port.index, port.writes.has_room() && !stalls());
  port.takes_beat = port.takes_beat || (port.filled < port.writes.accepted && spend_beat());
  set_bits(pins_.wready, port.index, port.takes_beat);
  if (!port.responds && port.writes.answered < port.filled && port.writes.is_due(now_) && !stalls()) {
    port.responds = true;
    const Burst& burst = port.writes[port.writes.answered];
    const size_t bytes = burst.beats * bus_.beat_bytes;
    std::byte* to = burst.response == 0 ? memory_.reach(burst.address, bytes, true) : nullptr;
    for (size_t beat = 0, i = 0; to != nullptr && beat < burst.beats; ++beat) {
      for (unsigned lane = 0; lane < bus_.beat_bytes; ++lane, ++i) {
        if ((burst.strobes[beat] >> lane & 1U) != 0) to[i] = burst.data[i];
      }
    }
    set_bits(pins_.bresp, port.index, to != nullptr ? 0 : burst.response != 0 ? burst.response : kDecodeError, 2);
  }
  set_bits(pins_.bvalid, port.index, port.responds);
}

void Ddr::sample() {
  for (Port& port : ports_) {
    sample_reads(port);
    sample_writes(port);
  }
}

Ddr::Burst* Ddr::accept(const MasterPins::Address& pins, Port& port, bool writes) {
  Port::Queue& queue = writes ? port.writes : port.reads;
  const bool valid = flag(pins.valid, port.index);
  if (!valid && !queue.offer.waiting()) return nullptr;
  const bool ready = flag(pins.ready, port.index);
  const auto address = element<uint32_t>(pins.address, port.index);
  const auto length = element<uint8_t>(pins.length, port.index);
  expect(queue.offer.is_kept(valid, ready, {address, length}), "an address changed before it was taken");
  if (!valid || !ready) return nullptr;

  Burst& burst = queue[queue.accepted++];
  burst.address = address;
  burst.beats = length + 1;
  burst.moved = 0;
  burst.due = now_ + latency_;
  burst.response = befalls(writes ? Mishap::WriteError : Mishap::ReadError) ? kSlaveError : 0;
  expect(address % bus_.beat_bytes == 0, "a burst is not aligned");
  expect(burst.beats <= bus_.burst_beats, "a burst is longer than the port allows");
  expect(address % kPageBytes + burst.beats * bus_.beat_bytes <= kPageBytes, "a burst crosses a 4 KB boundary");
  return &burst;
}

void Ddr::sample_reads(Port& port) {
  if (port.gives_beat && flag(pins_.rready, port.index)) {
    port.gives_beat = false;
    Burst& burst = port.reads[port.reads.answered];
    if (++burst.moved == burst.beats) ++port.reads.answered;
  }
  if (Burst* burst = accept(pins_.ar, port, false)) {
    const size_t bytes = burst->beats * bus_.beat_bytes;
    if (const std::byte* from = memory_.reach(burst->address, bytes, false)) {
      std::memcpy(burst->data.data(), from, bytes);
    } else {
      burst->response = kDecodeError;
    }
    // Whatever a core reads first is a descriptor.
    if (befalls(Mishap::BadDescriptor)) burst->data[0] ^= std::byte{0x40};
    hung_ = hung_ || befalls(Mishap::Hang);
  }
}

void Ddr::sample_writes(Port& port) {
  if (port.responds && flag(pins_.bready, port.index)) {
    port.responds = false;
    ++port.writes.answered;
  }
  accept(pins_.aw, port, true);

  const bool valid = flag(pins_.wvalid, port.index);
  if (!valid && !port.write_offer.waiting()) return;
  const WriteBeat beat{element<decltype(WriteBeat::data)>(pins_.wdata, port.index, bus_.beat_bytes),
                       element<uint16_t>(pins_.wstrb, port.index, bus_.beat_bytes / 8), flag(pins_.wlast, port.index)};
  expect(port.write_offer.is_kept(valid, port.takes_beat, beat), "write data changed before it was taken");
  if (!valid || !std::exchange(port.takes_beat, false)) return;
  Burst& burst = port.writes[port.filled];
  std::memcpy(&burst.data[burst.moved * bus_.beat_bytes], beat.data.data(), bus_.beat_bytes);
  burst.strobes[burst.moved++] = beat.strobes;
  expect(beat.last == (burst.moved == burst.beats), "WLAST is not on a burst's last beat");
  if (burst.moved < burst.beats) return;
  burst.due = now_ + latency_;
  ++port.filled;
}

}  // namespace tercel::fpga
