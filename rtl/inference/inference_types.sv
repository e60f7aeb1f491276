// The formats that the core reads from memory. src/backends/fpga/inference/formats.hpp defines and explains them;
// since memory is little-endian, their fields stand here in reverse.
package inference_types;
  import configuration::*;

  localparam logic [31:0] KIND_AND_VERSION = {"I8", 16'd1};

  localparam int DESCRIPTOR_BYTES = 64;
  localparam logic [15:0] DESCRIPTOR_CHECK = 16'h7E5C;
  localparam logic [7:0] LOAD = 1, STORE = 2, COMPUTE = 3, END = 4;
  localparam logic [15:0] INPUTS = 0, WEIGHTS = 1, FILTERS = 2, TABLE = 3, BANK0 = 4, BANK1 = 5, CLOCK = 6;

  typedef logic [15:0] field_t;

  typedef struct packed {
    logic [2:0] reserved;
    logic bank, floats, residual, maximum, waits;
    logic [7:0] kind;
  } header_t;

  typedef struct packed {
    logic [31:0] row_step, piece_step, bytes, address;
    field_t rows, pieces, local_step, local_address, memory;
    header_t header;
  } transfer_t;

  typedef struct packed {
    field_t tap_step, pixel_step, dilation, stride, size, origin, taps;
  } axis_t;

  typedef struct packed {
    axis_t y, x;
    field_t result_pitch, units, runs, columns, words, filters, weights, padding, inputs;
    header_t header;
  } compute_t;

  // mantissa / 2^shift
  typedef struct packed {
    logic [4:0] shift;
    logic signed [16:0] mantissa;
  } factor_t;

  typedef struct packed {
    logic [7:0] high, low, zero, residual_zero;
    logic [2:0] reserved;
    logic sum_sign;
    logic [17:0] residual_scale;
    logic [4:0] output_shift, sum_shift;
    logic [15:0] output_mantissa, sum_mantissa;
    logic [31:0] offset;
  } filter_t;

  localparam int SEGMENTS = 512;
  localparam int SEGMENT_SHIFT = 11;

  typedef struct packed {
    logic [31:0] intercept, slope;
  } segment_t;

  // A word of the input or weight memory: a byte for each channel, or for each filter.
  typedef logic [SIDE-1:0][7:0] word_t;
  // What a pass adds to one result.
  localparam int DOT_BITS = 16 + $clog2(SIDE);
  typedef logic [DOT_BITS-1:0] dot_t;
  // A filter has at most as many terms as the weight memory has words.
  localparam int SUM_BITS = 16 + $clog2(WEIGHT_BYTES / SIDE);
  typedef logic [SUM_BITS-1:0] sum_t;
  typedef logic [$clog2(SIDE)-1:0] slot_t;

  // Results are written LANES bytes at a time: a unit.
  typedef logic [LANES-1:0][7:0] unit_t;

  // What goes down the pipeline with each pixel of a pass.
  typedef struct packed {
    logic valid, starts_pass, first_pass, last_pass;
  } tag_t;

  // Keeps a weight's top digit, which is signed, from making its multiples negative.
  localparam int TOP_DIGIT_BIAS = 512;

  // How many of `units` belong to the next block of SIDE filters.
  function automatic field_t units_in_block(field_t units, logic floats);
    field_t most = field_t'(floats ? 4 * SIDE / LANES : SIDE / LANES);
    return units < most ? units : most;
  endfunction
endpackage
