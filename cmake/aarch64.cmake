# Cross-compiles for 64-bit ARM Linux against the packages unpacked in PUNA_ARM_ROOT, and runs programs under qemu.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES PUNA_ARM_ROOT)

set(CMAKE_FIND_ROOT_PATH ${PUNA_ARM_ROOT})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind LIBRARY INCLUDE PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${PUNA_ARM_ROOT})
set(ENV{PKG_CONFIG_LIBDIR} ${PUNA_ARM_ROOT}/usr/lib/aarch64-linux-gnu/pkgconfig:${PUNA_ARM_ROOT}/usr/share/pkgconfig)

set(libraries ${PUNA_ARM_ROOT}/usr/lib/aarch64-linux-gnu:${PUNA_ARM_ROOT}/lib/aarch64-linux-gnu)
# The second turns off a note about a change of calling convention in g++ 10.
set(CMAKE_CXX_FLAGS_INIT "-isystem ${PUNA_ARM_ROOT}/usr/include -Wno-psabi")
string(APPEND CMAKE_CXX_FLAGS_INIT " -isystem ${PUNA_ARM_ROOT}/usr/include/aarch64-linux-gnu")
set(CMAKE_EXE_LINKER_FLAGS_INIT -Wl,-rpath-link,${libraries})
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -cpu max -L /usr/aarch64-linux-gnu -E LD_LIBRARY_PATH=${libraries})
