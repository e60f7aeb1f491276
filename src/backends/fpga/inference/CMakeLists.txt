tercel_verilate(ultra96)
tercel_verilate(zybo)

tercel_library(fpga
  SOURCES arithmetic.cpp assembler.cpp designs.cpp fpga_backend.cpp jobs.cpp lowering.cpp plan.cpp tiling.cpp twin.cpp
  PUBLIC tercel_fpga_shell tercel_runtime
  PRIVATE tercel_model tercel_passes tercel_ultra96_rtl tercel_zybo_rtl)
set_source_files_properties(twin.cpp PROPERTIES COMPILE_OPTIONS -O3)
