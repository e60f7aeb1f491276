# A block design takes only Verilog, and finds AXI interfaces by their signals' names.

# The module `tercel`: the shell, with a master m0_axi, m1_axi... for each of its ports.
proc wrapper {ports beat_bytes} {
  set pins {{input aclk} {input aresetn} {output irq}}
  set links {.aclk(aclk) .aresetn(aresetn) .irq(irq)}
  set constants ""

  foreach {name direction bits} {
    awvalid input 1  awready output 1  awaddr input 8
    wvalid input 1   wready output 1   wdata input 32   wstrb input 4
    bvalid output 1  bready input 1    bresp output 2
    arvalid input 1  arready output 1  araddr input 8
    rvalid output 1  rready input 1    rdata output 32  rresp output 2
  } {
    lappend pins [pin $direction $bits s_axi_$name]
    lappend links .s_${name}(s_axi_$name)
  }

  set beat_bits [expr {8 * $beat_bytes}]
  foreach {name direction bits} "
    awvalid output 1  awready input 1  awaddr output 32         awlen output 8
    wvalid output 1   wready input 1   wdata output $beat_bits  wstrb output $beat_bytes  wlast output 1
    bvalid input 1    bready output 1  bresp input 2
    arvalid output 1  arready input 1  araddr output 32         arlen output 8
    rvalid input 1    rready output 1  rdata input $beat_bits   rresp input 2             rlast input 1
  " {
    set each {}
    for {set n 0} {$n < $ports} {incr n} {
      lappend pins [pin $direction $bits m${n}_axi_$name]
      set each [linsert $each 0 m${n}_axi_$name]
    }
    lappend links ".m_${name}({[join $each ", "]})"
  }

  # Whole beats, in incrementing bursts, to normal memory that is not cached.
  set size [expr {round(log($beat_bytes) / log(2))}]
  for {set n 0} {$n < $ports} {incr n} {
    foreach channel {aw ar} {
      foreach {name bits value} "size 3 $size  burst 2 1  cache 4 3  prot 3 2" {
        lappend pins [pin output $bits m${n}_axi_$channel$name]
        append constants "  assign m${n}_axi_$channel$name = $bits'd$value;\n"
      }
    }
  }
  return "module tercel (\n  [join $pins ",\n  "]\n);\n$constants  shell shell (\n    [join $links ",\n    "]\n  );\nendmodule"
}

proc pin {direction bits name} {
  return [expr {$bits == 1 ? "$direction $name" : "$direction \[[expr {$bits - 1}]:0\] $name"}]
}
