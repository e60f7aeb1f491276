#pragma once

#include <string>
#include <unordered_map>

#include "backends/fpga/inference/formats.hpp"
#include "backends/fpga/inference/tiling.hpp"
#include "runtime/schedule.hpp"

namespace tercel::fpga {

/// A grid of equal pieces of the shared memory.
struct Pieces {
  uint32_t address = 0;
  int64_t bytes = 0;
  int64_t count = 1;
  int64_t step = 0;
  int64_t rows = 1;
  int64_t row_step = 0;

  [[nodiscard]] int64_t end() const { return address + (rows - 1) * row_step + (count - 1) * step + bytes; }
};

/// Writes a program: constants, and lists of descriptors. It keeps the core's units busy side by side, in the order
///
///     load for n, compute n, store n - 1, load for n + 1, ...
///
/// and makes a transfer wait only where it would disturb the computation or needs its results.
class Assembler {
 public:
  /// Without `reuses`, every computation loads all that it needs.
  Assembler(const Machine& machine, bool reuses);

  [[nodiscard]] const Machine& machine() const { return machine_; }

  /// Returns the address. Small constants that are equal are stored once.
  uint32_t constant(std::span<const std::byte> bytes);

  /// What follows is counted in `step`, and ends by storing the clock at `stamp`.
  void begin_step(Step& step, uint32_t stamp);
  void compute(const Job& job, const Tiling& tiling);
  /// Through a bank, which must hold the pieces, to each of the targets.
  void copy(const Pieces& source, std::span<const Pieces> targets);

  /// Ends a list of descriptors, and returns where it starts.
  uint32_t end_list();
  [[nodiscard]] std::vector<std::byte> program() && { return std::move(program_); }

 private:
  /// An on-chip memory that is filled round and round, and knows what it still holds.
  class Ring {
   public:
    struct Place {
      int64_t offset = 0;
      bool holds = false;  ///< It is there already.
      bool waits = false;  ///< The last computation uses that place.
    };

    explicit Ring(int64_t capacity) : capacity_(capacity) {}
    /// Once for each computation.
    Place place(int64_t key, int64_t bytes, bool reuses);
    void forget() { tenants_.clear(); }

   private:
    struct Tenant {
      int64_t key = 0;
      int64_t offset = 0;
      int64_t bytes = 0;
    };

    int64_t capacity_;
    int64_t next_ = 0;
    Tenant in_use_;
    std::vector<Tenant> tenants_;
  };

  /// A computation's results, until they are stored.
  struct Results {
    Pieces target;
    Memory bank{};
    int64_t pitch = 0;
  };

  struct Owner {
    Step* step = nullptr;
    uint32_t stamp = 0;
  };

  struct Corner {
    int64_t row = 0;
    int64_t column = 0;
    int64_t filter = 0;
  };

  void compute_tile(const Job& job, const Tiling& size, const Corner& corner, int64_t input_key);
  int64_t load_constant(Ring& ring, Memory memory, uint32_t address, int64_t bytes);
  void load_input(const Job& job, const Tiling& size, const Corner& corner, int64_t key, Compute& fields);
  void load(const Pieces& source, Memory memory, int64_t offset, int64_t pitch, bool waits = false);
  void store_results(bool waits);
  void end_step(const Owner& owner);
  void transfer(Header header, Pieces pieces, Memory memory, int64_t offset, int64_t pitch, Step& step);
  [[nodiscard]] Memory free_bank() const;

  Machine machine_;
  bool reuses_;
  std::vector<std::byte> program_;
  std::unordered_map<std::string, uint32_t> small_constants_;
  std::vector<Descriptor> list_;
  Ring inputs_;
  Ring weights_;
  Ring records_;
  Ring table_;
  int64_t input_keys_ = 0;
  Owner owner_;
  std::optional<Results> results_;
  Owner results_owner_;

  // The estimated cycles at which the last descriptor and the last computation end, and the last step did.
  double now_ = 0;
  double computed_ = 0;
  double stamped_ = 0;
};

}  // namespace tercel::fpga
