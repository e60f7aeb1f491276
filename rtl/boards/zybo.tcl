# The ZYBO, for bitstream.tcl. It needs Digilent's board files; for a Zybo Z7-10, name digilentinc.com:zybo-z7-10:*.

set board digilentinc.com:zybo:*
set family zynq
set processor processing_system7
set preset {apply_board_preset 1 make_external "FIXED_IO, DDR"}

set clock FCLK_CLK0
set reset FCLK_RESET0_N
set interrupt IRQ_F2P
set control {M_AXI_GP0 M_AXI_GP0_ACLK}
set registers 0x40000000

set settings {
  CONFIG.PCW_FPGA0_PERIPHERAL_FREQMHZ 100
  CONFIG.PCW_USE_FABRIC_INTERRUPT 1
  CONFIG.PCW_IRQ_F2P_INTR 1
  CONFIG.PCW_USE_M_AXI_GP0 1
}

# The setting that opens a port to the memory, its interface, its clock and its segment.
proc memory_port {n} {
  list CONFIG.PCW_USE_S_AXI_HP$n S_AXI_HP$n S_AXI_HP${n}_ACLK S_AXI_HP$n/HP${n}_DDR_LOWOCM
}
