// Goes through a computation, and gives an address in the input memory and one in the weight memory every cycle:
//
//   for each block of SIDE filters
//     for each run of SIDE pixels of the result, row after row
//       for each tap of the window, and each word of its channels: a pass
//         for each pixel of the run
//
// A tap outside the input reads the padding pixel.
module walker
  import configuration::*, inference_types::*;
(
    input  logic     clock,
    input  logic     reset,
    input  logic     start,
    input  compute_t job,
    output tag_t     tag,
    output field_t   input_address,
    output field_t   weight_address
);
  // A place in the input, relative to the first window's first tap.
  typedef struct packed {
    field_t column, x, y, address, row_address;
  } pixel_t;

  slot_t slot;
  field_t units_left, runs_left, rows_left, taps_left, word;
  field_t tap_x, tap_y, tap_address, tap_row_address;
  field_t next_weights, block_weights;
  pixel_t pixel, run_pixel, next_pixel;
  logic busy, first_pass;
  // The finisher takes a pass's time for each unit of a run's results, and the next run's must not overtake it.
  logic [$clog2(4*SIDE/LANES*SIDE):0] rest;

  wire last_word = word == job.words - 1;
  wire last_pass = last_word && taps_left == 1 && rows_left == 1;
  wire steps = busy && !(slot == 0 && last_pass && rest != 0);
  wire ends_pass = steps && slot == '1;
  wire ends_run = ends_pass && last_pass;
  wire ends_block = ends_run && runs_left == 1;
  wire field_t units = units_in_block(units_left, job.header.floats);

  always_comb begin
    next_pixel = pixel;
    if (pixel.column == job.columns - 1) begin
      next_pixel.column = 0;
      next_pixel.x = 0;
      next_pixel.y = pixel.y + job.y.stride;
      next_pixel.row_address = pixel.row_address + job.y.pixel_step;
      next_pixel.address = next_pixel.row_address;
    end else begin
      next_pixel.column = pixel.column + 1;
      next_pixel.x = pixel.x + job.x.stride;
      next_pixel.address = pixel.address + job.x.pixel_step;
    end
  end

  always_ff @(posedge clock) begin
    if (rest != 0) rest <= rest - 1;
    if (steps) begin
      slot <= slot + 1;
      pixel <= ends_pass && !last_pass ? run_pixel : next_pixel;
      next_weights <= next_weights + 1;
      if (slot == 0 && last_pass) rest <= $bits(rest)'(units * SIDE - 1);
    end

    if (ends_pass) begin
      first_pass <= 0;
      word <= last_word ? 0 : word + 1;
      // A maximum passes every tap through the same weights.
      if (job.header.maximum || (last_pass && runs_left != 1)) next_weights <= block_weights;
      if (last_word && taps_left != 1) begin
        taps_left <= taps_left - 1;
        tap_x <= tap_x + job.x.dilation;
        tap_address <= tap_address + job.x.tap_step;
      end else if (last_word) begin
        taps_left <= job.x.taps;
        rows_left <= rows_left - 1;
        tap_x <= job.x.origin;
        tap_y <= tap_y + job.y.dilation;
        {tap_address, tap_row_address} <= {2{tap_row_address + job.y.tap_step}};
      end
    end
    if (start || ends_run) begin
      first_pass <= 1;
      {word, taps_left, rows_left} <= {16'd0, job.x.taps, job.y.taps};
      {tap_x, tap_y, tap_address, tap_row_address} <= {job.x.origin, job.y.origin, job.inputs, job.inputs};
      runs_left <= runs_left - 1;
      run_pixel <= next_pixel;
    end
    if (start || ends_block) begin
      {pixel, run_pixel} <= '0;
      runs_left <= job.runs;
      units_left <= start ? job.units : units_left - units;
      {next_weights, block_weights} <= {2{start ? job.weights : next_weights + 16'd1}};
      busy <= start || units_left != units;
    end
    if (reset) {busy, slot, rest} <= '0;
  end

  // Two stages turn the counters into addresses.
  tag_t early_tag;
  field_t x, y, address, padding_address, early_weights;

  always_ff @(posedge clock) begin
    early_tag <= {steps, steps && slot == 0, first_pass, last_pass};
    x <= pixel.x + tap_x;
    y <= pixel.y + tap_y;
    address <= pixel.address + tap_address + word;
    padding_address <= job.padding + word;
    early_weights <= next_weights;

    tag <= early_tag;
    input_address <= x < job.x.size && y < job.y.size ? address : padding_address;
    weight_address <= early_weights;
    if (reset) {early_tag, tag} <= '0;
  end

  wire unused = ^{job.filters, job.result_pitch};
endmodule
