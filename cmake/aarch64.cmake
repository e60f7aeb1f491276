# Cross-compiles for 64-bit Arm Linux, with Clang against GCC 16's libraries. scripts/test-arm fetches those and the
# sysroot.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
cmake_path(SET arm_folder NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../build-arm)
set(CMAKE_SYSROOT ${arm_folder}/sysroot)
file(GLOB gcc_libraries ${arm_folder}/gcc/lib/gcc/aarch64-*/16.*)

set(CMAKE_C_COMPILER clang-22 --target=aarch64-linux-gnu --gcc-install-dir=${gcc_libraries})
set(CMAKE_CXX_COMPILER clang++-22 --target=aarch64-linux-gnu --gcc-install-dir=${gcc_libraries})
# Clang names one of fmt's functions otherwise than the GCC that built Debian's library.
set(CMAKE_CXX_FLAGS_INIT -DFMT_HEADER_ONLY)

set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)

# QEMU_CPU names the processor.
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L ${CMAKE_SYSROOT})
