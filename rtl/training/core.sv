// The floating-point training core. A layer's weights have a row for each input, and stream past the lanes:
//
//   forward     outputs += x[i] * W[i]
//   backward    errors[i] = W[i] . outputs;  W[i] += x[i] * outputs     where `outputs` holds -rate * dloss/doutput
//
// Neither touches the row of an input that is zero.
//
//   vectors ─▶ scanner ─▶ rows ─▶ feeder
//      ▲          ▼                 ▼
//      │         bus ─▶ weights ─▶ lanes ─▶ updated weights ─▶ bus
//      └──────────────── gatherer ◀─┘
module core
  import configuration::*, shell_types::*, training_types::*;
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
  assign identity = {128'd0, VECTOR_NUMBERS, FRACTION_BITS, EXPONENT_BITS, KIND_AND_VERSION};

  // Control.

  descriptor_t layer;
  logic asks, takes_descriptor, backward, clears, starts, busy;
  logic scanning, scan_read, offers_row, has_row, has_row_room, ends_row, takes_weights, announces;
  logic gathering, gathers, unused_half_empty;
  place_t cleared_place, scan_place, vector_place, gathered_place;
  lane_t gathered_lane;
  row_t offered_row, row;
  order_t order;
  order_t [ENDS_AT:1] orders;
  number_t x1, gathered;
  number_t [LANES-1:0] scan_data, vector_data, results, written;
  logic [LANES-1:0][SLOT_BITS-1:0] incoming, outgoing;
  logic [PORTS-1:0] has_beat, may_write;

  wire may_ask = &read_request_ready;
  wire takes_row = offers_row && may_ask && has_row_room;
  wire order_t ended = orders[ENDS_AT];

  sequencer sequencer (.*, .has_word(&has_beat), .word(incoming), .takes_word(takes_descriptor));
  scanner scanner (
      .*,
      .start(starts), .busy(scanning), .read(scan_read), .read_place(scan_place), .read_data(scan_data),
      .valid(offers_row), .ready(takes_row), .row(offered_row)
  );
  queue #(.BITS($bits(row_t))) rows (
      .*,
      .push(takes_row), .in(offered_row), .pop(ends_row), .out(row),
      .has_entry(has_row), .has_room(has_row_room), .half_empty(unused_half_empty)
  );
  feeder feeder (.*, .has_weights(&has_beat), .may_write(&may_write), .may_announce(&write_request_ready));

  always_ff @(posedge clock) begin
    x1 <= row.x;
    orders <= {orders[ENDS_AT-1:1], order};
    for (int age = 1; age <= ENDS_AT; age++) if (reset) {orders[age].sums, orders[age].dots, orders[age].updates} <= '0;
  end

  always_comb begin
    busy = scanning || has_row || gathering || !(&writes_idle);
    for (int age = 1; age <= ENDS_AT; age++) busy |= orders[age].sums || orders[age].dots || orders[age].updates;
  end

  // The ports, each of which moves its own part of a row.

  localparam int WORD_SHIFT = $clog2(WORD_BYTES);
  wire [31:0] read_address = asks ? position : {offered_row.address, WORD_SHIFT'(0)};
  wire [19:0] row_beats = 20'(layer.output_words[$bits(place_t):0]);
  wire [19:0] read_beats = asks ? 1 : row_beats;

  for (genvar p = 0; p < PORTS; p++) begin : port
    logic unused_half_empty_in, unused_room_out;

    assign read_request_valid[p] = (asks && may_ask) || takes_row;
    assign read_request[p] = '{address: read_address + part_offset(p, read_beats), beats: read_beats};
    assign write_request_valid[p] = announces;
    assign write_request[p] = '{address: {row.address, WORD_SHIFT'(0)} + part_offset(p, row_beats), beats: row_beats};
    assign write_strobes[p] = '1;

    queue #(.BITS($bits(beat_t))) reads (
        .*,
        .push(read_valid[p] && read_ready[p]), .in(read_data[p]),
        .pop(takes_weights || takes_descriptor), .out(incoming[p*SLOTS+:SLOTS]),
        .has_entry(has_beat[p]), .has_room(read_ready[p]), .half_empty(unused_half_empty_in)
    );
    queue #(.BITS($bits(beat_t))) updates (
        .*,
        .push(ended.updates), .in(outgoing[p*SLOTS+:SLOTS]),
        .pop(write_valid[p] && write_ready[p]), .out(write_data[p]),
        .has_entry(write_valid[p]), .has_room(unused_room_out), .half_empty(may_write[p])
    );
  end

  // port * beats * BEAT_BYTES, without a multiplier.
  function automatic logic [31:0] part_offset(logic [1:0] index, logic [19:0] beats);
    return ((index[0] ? 32'(beats) : 0) + (index[1] ? 32'(beats) << 1 : 0)) << BEAT_SHIFT;
  endfunction

  // Arithmetic.

  logic [LANES-1:0] writes;

  for (genvar l = 0; l < LANES; l++) begin : lane
    mac_lane mac (.*, .weight0(number_t'(incoming[l])), .vector1(vector_data[l]), .result(results[l]));

    assign outgoing[l] = SLOT_BITS'(results[l]);
    assign written[l] = clears ? '0 : backward ? gathered : results[l];
    assign writes[l] = clears || ended.sums || (gathers && gathered_lane == l);
  end

  gatherer gatherer (
      .*,
      .start(ended.dots && ended.last), .parts(results), .lane(ended.lane), .place(ended.place),
      .busy(gathering), .writes(gathers), .sum(gathered), .sum_lane(gathered_lane), .sum_place(gathered_place)
  );

  // The vectors are kept twice, so that the scanner and the lanes can both read. They last from one run to the next.

  wire place_t written_place = clears ? cleared_place : backward ? gathered_place : ended.place;

  ram #(.WORDS(VECTOR_WORDS), .PARTS(LANES), .PART_BITS(NUMBER_BITS)) for_scanner (
      .clock, .write(writes), .write_address(written_place), .write_data(written),
      .read(scan_read), .read_address(scan_place), .read_data(scan_data)
  );
  ram #(.WORDS(VECTOR_WORDS), .PARTS(LANES), .PART_BITS(NUMBER_BITS)) for_lanes (
      .clock, .write(writes), .write_address(written_place), .write_data(written),
      .read(1'b1), .read_address(vector_place), .read_data(vector_data)
  );

  wire unused = ^{cycles, ended};
endmodule
