// The int8 inference core.
//
//               ┌─▶ inputs ──┐
//   bus ─▶ mover┼─▶ weights ─┴─▶ multiplier array ─▶ accumulators ─▶ finisher ◀─▶ banks ◀─▶ mover ─▶ bus
//               └─▶ filters, table ──────────────────────────────────────┘
//
// It reads on the first port and writes on the last.
module core
  import configuration::*, shell_types::*, inference_types::*;
(
    input  logic        clock,
    input  logic        reset,
    input  logic [31:0] entry,
    input  logic [31:0] cycles,
    output logic        done,
    output logic        bad_descriptor,
    output logic [31:0] position,
    output identity_t   identity,

    output logic     [PORTS-1:0] read_request_valid,
    input  logic     [PORTS-1:0] read_request_ready,
    output request_t [PORTS-1:0] read_request,
    input  logic     [PORTS-1:0] read_valid,
    output logic     [PORTS-1:0] read_ready,
    input  beat_t    [PORTS-1:0] read_data,

    output logic     [PORTS-1:0] write_request_valid,
    input  logic     [PORTS-1:0] write_request_ready,
    output request_t [PORTS-1:0] write_request,
    output logic     [PORTS-1:0] write_valid,
    input  logic     [PORTS-1:0] write_ready,
    output beat_t    [PORTS-1:0] write_data,
    output strobes_t [PORTS-1:0] write_strobes,
    input  logic     [PORTS-1:0] writes_idle
);
  localparam int WRITER = PORTS - 1;

  assign identity = {32'd0, FILTER_RECORDS, BANK_BYTES, WEIGHT_BYTES, INPUT_BYTES, LANES, SIDE, KIND_AND_VERSION};

  // Descriptors and transfers.

  transfer_t transfer;
  compute_t  job;
  logic starts_transfer, transferring, starts_job, computing, finishes;
  logic fetch_valid, fetching, move_valid, move_reads, move_writes;
  request_t fetch_request, move_request;
  logic local_read, local_write;
  field_t local_read_address, local_write_address;
  beat_t bank_data, local_write_data, stored;
  strobes_t strobes;
  logic [31:0] stamp;

  wire stores = transfer.header.kind == STORE;

  sequencer sequencer (
      .*,
      .request_valid(fetch_valid), .request_ready(read_request_ready[0]), .request(fetch_request),
      .read_valid(read_valid[0]), .read_data(read_data[0]), .writes_idle(writes_idle[WRITER])
  );
  mover mover (
      .*,
      .start(starts_transfer), .busy(transferring),
      .request_valid(move_valid), .request(move_request),
      .request_ready(stores ? write_request_ready[WRITER] : read_request_ready[0]),
      .read_valid(read_valid[0]), .read_ready(move_reads), .read_data(read_data[0]),
      .write_valid(move_writes), .write_ready(write_ready[WRITER]), .write_data(stored), .write_strobes(strobes),
      .local_read_data({bank_data[8*BEAT_BYTES-1:32], transfer.memory == CLOCK ? stamp : bank_data[31:0]})
  );

  assign read_request_valid = PORTS'(fetch_valid || (move_valid && !stores));
  assign read_request = {PORTS{fetch_valid ? fetch_request : move_request}};
  assign read_ready = PORTS'(fetching || move_reads);
  assign write_request_valid = PORTS'(move_valid && stores) << WRITER;
  assign write_request = {PORTS{move_request}};
  assign write_valid = PORTS'(move_writes) << WRITER;
  assign write_data = {PORTS{stored}};
  assign write_strobes = {PORTS{strobes}};

  always_ff @(posedge clock) begin
    if (starts_transfer) stamp <= cycles;
    computing <= !reset && (starts_job || (computing && !finishes));
  end

  // The on-chip memories.

  field_t input_address, weight_address, filter_address, residual_address, result_address;
  word_t stored_pixel, stored_weights;
  filter_t [LANES-1:0] filters;
  unit_t residual, result;
  logic result_write;

  wire field_t write_address = local_write_address;
  wire read = computing;

  wide_memory #(INPUT_BYTES) input_memory (
      .*, .write(local_write && transfer.memory == INPUTS), .write_data(local_write_data),
      .read_address(input_address), .read_data(stored_pixel)
  );
  wide_memory #(WEIGHT_BYTES) weight_memory (
      .*, .write(local_write && transfer.memory == WEIGHTS), .write_data(local_write_data),
      .read_address(weight_address), .read_data(stored_weights)
  );
  wide_memory #(FILTER_RECORDS * $bits(filter_t) / 8, LANES * $bits(filter_t) / 8) filter_memory (
      .*, .write(local_write && transfer.memory == FILTERS), .write_data(local_write_data),
      .read_address(filter_address), .read_data(filters)
  );
  banks banks (
      .*,
      .computed_bank(job.header.bank), .moved_bank(transfer.memory == BANK1), .local_read_data(bank_data),
      .local_write(local_write && transfer.memory >= BANK0)
  );

  // The arithmetic. A pixel takes two cycles to reach the array, and SIDE + 3 to cross it.

  tag_t asked;
  tag_t [SIDE+4:0] tags;
  word_t pixel, weights;
  dot_t dots[SIDE];
  sum_t results[SIDE];
  slot_t result_slot;

  wire tag_t summed = tags[SIDE+4];

  always_ff @(posedge clock) begin
    tags <= reset ? '0 : {tags[SIDE+3:0], asked};
    if (computing) {pixel, weights} <= {stored_pixel, stored_weights};
  end

  walker walker (.*, .start(starts_job), .tag(asked));
  multiplier_array array (.*, .enable(computing), .starts_pass(tags[1].starts_pass), .sums(dots));
  accumulators accumulators (.*, .maximum(job.header.maximum), .tag(summed));
  finisher finisher (
      .*,
      .enable(computing), .start(starts_job), .run_ready(summed.starts_pass && summed.last_pass),
      .table_write(local_write && transfer.memory == TABLE), .table_address($clog2(SEGMENTS)'(write_address)),
      .table_data(segment_t'(local_write_data)),
      .write(result_write), .write_address(result_address), .write_data(result)
  );

  wire unused = ^{read_request_ready, read_valid, read_data, write_request_ready, write_ready, writes_idle};
endmodule
