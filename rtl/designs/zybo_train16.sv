// The training core for the ZYBO in e6m9: 16 lanes, on all four 64-bit AXI3 ports.
package configuration;
  localparam int PORTS = 4;
  localparam int BEAT_BYTES = 8;
  localparam int BURST_BEATS = 16;

  localparam int EXPONENT_BITS = 6;
  localparam int FRACTION_BITS = 9;
  localparam int VECTOR_NUMBERS = 16384;
endpackage
