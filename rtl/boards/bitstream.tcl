# Builds a design for a board, and reports its area, timing and power. This has never been run: no Vivado was at hand.
#
#   vivado -mode batch -source rtl/boards/bitstream.tcl -tclargs BOARD [DESIGN]
#
# BOARD is ultra96 or zybo, and DESIGN a list in rtl/designs, by default the board's namesake. The results go to
# build/vivado/DESIGN.

set here [file dirname [file normalize [info script]]]
set design [lindex $argv end]
set out [file normalize $here/../../build/vivado/$design]
source $here/[lindex $argv 0].tcl
source $here/wrapper.tcl

proc text_of {path} {
  set file [open $path]
  try { return [read $file] } finally { close $file }
}

proc save {path text} {
  set file [open $path w]
  puts $file $text
  close $file
}

proc sources_in {list} {
  set folder [file dirname $list]
  set sources {}
  foreach {_ nested name} [regexp -all -inline -line {^(-F )?(\S+\.(?:f|sv))$} [text_of $list]] {
    lappend sources {*}[expr {$nested ne "" ? [sources_in $folder/$name] : [list [file normalize $folder/$name]]}]
  }
  return $sources
}

# Joins two interfaces through an interconnect, which converts between AXI4, AXI3 and AXI4-Lite.
proc link {name master slave} {
  set_property CONFIG.NUM_MI 1 [create_bd_cell -type ip -vlnv xilinx.com:ip:axi_interconnect $name]
  connect_bd_intf_net [get_bd_intf_pins $master] [get_bd_intf_pins $name/S00_AXI]
  connect_bd_intf_net [get_bd_intf_pins $name/M00_AXI] [get_bd_intf_pins $slave]
  drive ps/$::clock $name/ACLK $name/S00_ACLK $name/M00_ACLK
  drive resets/peripheral_aresetn $name/ARESETN $name/S00_ARESETN $name/M00_ARESETN
}

proc drive {source args} {
  foreach target $args { connect_bd_net [get_bd_pins $source] [get_bd_pins $target] }
}

set sources [sources_in $here/../designs/$design.f]
regexp {PORTS = (\d+);.*?BEAT_BYTES = (\d+);} [text_of [lindex $sources 0]] _ ports beat_bytes

create_project -force tercel $out/project
set_property board_part [lindex [get_board_parts -latest_file_version $board] 0] [current_project]
save $out/tercel.v [wrapper $ports $beat_bytes]
add_files [list {*}$sources $out/tercel.v]
update_compile_order -fileset sources_1

create_bd_design system
create_bd_cell -type ip -vlnv xilinx.com:ip:$processor ps
apply_bd_automation -rule xilinx.com:bd_rule:$processor -config $preset [get_bd_cells ps]
set_property -dict $settings [get_bd_cells ps]
create_bd_cell -type ip -vlnv xilinx.com:ip:proc_sys_reset resets
create_bd_cell -type module -reference tercel tercel

drive ps/$clock resets/slowest_sync_clk tercel/aclk ps/[lindex $control 1]
drive ps/$reset resets/ext_reset_in
drive resets/peripheral_aresetn tercel/aresetn
drive tercel/irq ps/$interrupt
link control ps/[lindex $control 0] tercel/s_axi
assign_bd_address -offset $registers -range 4K [get_bd_addr_segs tercel/s_axi/reg0]
for {set n 0} {$n < $ports} {incr n} {
  lassign [memory_port $n] setting interface port_clock segment
  set_property $setting 1 [get_bd_cells ps]
  drive ps/$clock ps/$port_clock
  link memory$n tercel/m${n}_axi ps/$interface
  assign_bd_address [get_bd_addr_segs ps/$segment]
}
validate_bd_design
save_bd_design
add_files [make_wrapper -top -files [get_files system.bd]]
set_property top system_wrapper [current_fileset]

launch_runs impl_1 -to_step write_bitstream
wait_on_run impl_1
open_run impl_1
report_utilization -file $out/area.txt
report_timing_summary -file $out/timing.txt
report_power -file $out/power.txt
foreach kind {-setup -hold} {
  if {[get_property SLACK [get_timing_paths $kind]] < 0} {
    error "timing is not met; see $out/timing.txt, and lower the clock in the board's .tcl and .dts"
  }
}

# Linux's FPGA manager takes the bitstream without its header.
file copy -force $out/project/tercel.runs/impl_1/system_wrapper.bit $out/tercel.bit
save $out/tercel.bif "all: { $out/tercel.bit }"
exec bootgen -w -arch $family -image $out/tercel.bif -process_bitstream bin
