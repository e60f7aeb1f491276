# The Ultra96-V2, for bitstream.tcl. It needs Avnet's board files.

set board avnet.com:ultra96v2:*
set family zynqmp
set processor zynq_ultra_ps_e
set preset {apply_board_preset 1}

set clock pl_clk0
set reset pl_resetn0
set interrupt pl_ps_irq0
set control {M_AXI_HPM0_LPD maxihpm0_lpd_aclk}
set registers 0x80000000

set settings {
  CONFIG.PSU__CRL_APB__PL0_REF_CTRL__FREQMHZ 250
  CONFIG.PSU__USE__IRQ0 1
  CONFIG.PSU__USE__M_AXI_GP0 0
  CONFIG.PSU__USE__M_AXI_GP1 0
  CONFIG.PSU__USE__M_AXI_GP2 1
}

# The setting that opens a port to the memory, its interface, its clock and its segment.
proc memory_port {n} {
  set gp [expr {$n + 2}]
  list CONFIG.PSU__USE__S_AXI_GP$gp S_AXI_HP${n}_FPD saxihp${n}_fpd_aclk SAXIGP$gp/HP${n}_DDR_LOW
}
