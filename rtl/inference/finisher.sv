// Takes each run's sums through the lanes into a bank, a unit of a pixel a cycle: LANES bytes, or a quarter as many
// floats. A residual waits in the bank, in the place of the result that it is added to.
module finisher
  import configuration::*, inference_types::*;
(
    input  logic     clock,
    input  logic     reset,
    input  logic     enable,
    input  logic     start,
    input  compute_t job,
    input  logic     run_ready,  // A run's first sums are being stored.
    output logic     finishes,   // The computation's last result is being written.

    output slot_t result_slot,
    input  sum_t  results[SIDE],

    output field_t              filter_address,
    input  filter_t [LANES-1:0] filters,

    input logic                        table_write,
    input logic [$clog2(SEGMENTS)-1:0] table_address,
    input segment_t                    table_data,

    output field_t residual_address,
    input  unit_t  residual,
    output logic   write,
    output field_t write_address,
    output unit_t  write_data
);
  logic active;
  slot_t slot;
  field_t unit, block_unit, runs_left, pixel_address, run_address;

  wire floats = job.header.floats;
  wire field_t next_unit = unit + 1;
  wire field_t lanes_at = floats ? unit >> 2 : unit;
  wire last_unit = next_unit == job.units;
  wire ends_unit = active && slot == '1;
  wire ends_run = ends_unit && (last_unit || next_unit - block_unit == units_in_block('1, floats));
  wire ends_block = ends_run && runs_left == 1;

  assign result_slot = slot;
  assign filter_address = job.filters + lanes_at;

  always_ff @(posedge clock) begin
    if (active) begin
      slot <= slot + 1;
      pixel_address <= ends_unit && !ends_run ? run_address : pixel_address + job.result_pitch;
    end
    if (ends_unit) unit <= next_unit;
    if (ends_run) begin
      active <= 0;
      unit <= block_unit;
      run_address <= pixel_address + job.result_pitch;
      runs_left <= runs_left - 1;
    end
    if (start || ends_block) begin
      {unit, block_unit} <= start ? '0 : {2{next_unit}};
      {pixel_address, run_address} <= '0;
      runs_left <= job.runs;
    end
    if (run_ready) active <= 1;
    if (reset) {active, slot} <= '0;
  end

  // The lanes' stage 0 is a cycle from here, and the bank takes one more to be read.
  logic [1:0] quarter8;
  logic [10:0] valid, last;

  delay #(16, 6) to5 (.*, .in(pixel_address + unit), .out(residual_address));
  delay #(16, 5) to10 (.*, .in(residual_address), .out(write_address));
  delay #(2, 9) to8 (.*, .in(unit[1:0]), .out(quarter8));

  always_ff @(posedge clock) begin
    valid <= reset ? '0 : {valid[9:0], active};
    last  <= reset ? '0 : {last[9:0], ends_block && last_unit};
  end
  assign write = valid[10];
  assign finishes = last[10];

  logic signed [26:0] values[LANES];
  logic [7:0] zeros[LANES];
  unit_t levels;
  logic [LANES/4-1:0][31:0] reals;

  for (genvar l = 0; l < LANES; l++) begin : lanes
    sum_t sum;

    always_ff @(posedge clock) if (active) sum <= results[slot_t'(lanes_at*LANES)|slot_t'(l)];
    lane lane (
        .*,
        .sum0(sum), .filter0(filters[l]), .has_residual(job.header.residual), .residual6(residual[l]),
        .value8(values[l]), .zero8(zeros[l]), .level10(levels[l])
    );
  end

  for (genvar i = 0; i < LANES / 4; i++) begin : converters
    wire [$clog2(LANES)-1:0] from = $bits(from)'(quarter8 * (LANES / 4) + i);

    to_float convert (.clock, .enable(enable && floats), .value(values[from]), .exponent(zeros[from]), .bits(reals[i]));
  end
  assign write_data = floats ? reals : levels;

  wire unused = ^job;
endmodule
