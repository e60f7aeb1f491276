tercel_library(fpga_shell
  SOURCES cached_memory.cpp ddr.cpp driver.cpp linux_board.cpp options.cpp simulator.cpp twin_board.cpp
  PUBLIC tercel_base
  PRIVATE tercel_model)
