// Carries out a load or a store. A piece may start at any byte of the shared memory, and starts on a beat on chip, so
// each beat that leaves is cut from two that came. Requests run ahead of the data, which hides the latency.
module mover
  import configuration::*, shell_types::*, inference_types::*;
(
    input  logic      clock,
    input  logic      reset,
    input  logic      start,
    input  transfer_t transfer,
    output logic      busy,

    output logic     request_valid,
    input  logic     request_ready,
    output request_t request,
    input  logic     read_valid,
    output logic     read_ready,
    input  beat_t    read_data,
    output logic     write_valid,
    input  logic     write_ready,
    output beat_t    write_data,
    output strobes_t write_strobes,

    output logic   local_read,
    output field_t local_read_address,
    input  beat_t  local_read_data,
    output logic   local_write,
    output field_t local_write_address,
    output beat_t  local_write_data
);
  typedef logic [BEAT_SHIFT-1:0] skew_t;

  wire stores = transfer.header.kind == STORE;
  wire [19:0] last_byte = transfer.bytes[19:0] - 1;

  logic [31:0] asked;

  pieces requested (.*, .next(request_valid && request_ready), .valid(request_valid), .address(asked));
  assign request = '{address: asked, beats: ((last_byte + 20'(skew_t'(asked))) >> BEAT_SHIFT) + 1};

  // The first stage takes a step for each beat that comes. A skewed load gives its first beat a step late, and so may
  // end with a step that takes nothing.
  logic moving, advances;
  logic [31:0] address;
  field_t step, piece_address;

  wire skew_t skew = skew_t'(address);
  wire [19:0] end_byte = last_byte + 20'(skew);
  wire field_t last_bus_step = field_t'(end_byte >> BEAT_SHIFT);
  wire late = !stores && skew != 0;
  wire last_step = step == (late ? field_t'(last_byte >> BEAT_SHIFT) + 16'd1 : last_bus_step);
  wire steps = moving && (stores ? advances : read_valid || !read_ready);

  pieces moved (.*, .next(steps && last_step), .valid(moving));
  assign read_ready = moving && !stores && step <= last_bus_step;
  assign local_read = advances;
  assign local_read_address = piece_address + step;

  // The second holds a beat and the one before it.
  logic held, emits;
  skew_t cut;
  beat_t received, previous;
  field_t target;

  wire beat_t current = stores ? local_read_data : received;

  assign write_data = beat_t'({current, previous} >> 8 >> {cut, 3'd0});
  assign write_valid = held && stores;
  assign advances = !write_valid || write_ready;
  assign busy = moving || held || local_write;

  always_ff @(posedge clock) begin
    if (steps) begin
      step <= last_step ? 0 : step + 1;
      if (last_step) piece_address <= piece_address + transfer.local_step;
      received <= read_data;
      cut <= stores ? ~skew : skew - 1;
      emits <= !stores && !(late && step == 0);
      target <= local_read_address - field_t'(late);
      write_strobes <= ('1 << (step == 0 ? skew : 0)) & ('1 >> (last_step ? ~skew_t'(end_byte) : skew_t'(0)));
    end
    if (start) {step, piece_address} <= {16'd0, transfer.local_address};
    if (advances) held <= steps;
    if (advances && held) previous <= current;

    local_write <= held && emits;
    if (held) {local_write_address, local_write_data} <= {target, write_data};
    if (reset) {held, local_write} <= '0;
  end

  wire unused = ^address;
endmodule
