// The training core for the ZYBO in fp32: 8 lanes, on all four 64-bit AXI3 ports.
package configuration;
  localparam int PORTS = 4;
  localparam int BEAT_BYTES = 8;
  localparam int BURST_BEATS = 16;

  localparam int EXPONENT_BITS = 8;
  localparam int FRACTION_BITS = 23;
  localparam int VECTOR_NUMBERS = 16384;
endpackage
