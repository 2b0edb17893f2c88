set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# The program and libpuna are linked from the same objects. With hidden symbols, their code is as fast as a program's.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# The hot loops are written with vectors or ask for -O3 themselves; the rest builds sooner at -O2.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
set(CMAKE_CXX_FLAGS_SANITIZE "-O1 -gline-tables-only")

# A program's own files would get -fPIE, and could not share the libraries' precompiled header.
set(CMAKE_CXX_COMPILE_OPTIONS_PIE -fPIC)

# Results are bit-identical only if the compiler never fuses a multiply and an add on its own.
add_compile_options(-ffp-contract=off)
# Option structs are filled with designated initialisers that leave most fields at their defaults.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # g++ 12 reports copies inside std::string that overlap or overrun and cannot happen (such as GCC bug 105329).
  add_compile_options(-Wno-restrict -Wno-array-bounds -Wno-stringop-overflow -Wno-stringop-overread)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # It reports a deprecated call inside libstdc++ 12's own std::stable_sort.
  add_compile_options(-Wno-deprecated-declarations)
endif()
if(PUNA_WERROR)
  add_compile_options(-Werror)
endif()

if(PUNA_SANITIZE)
  add_compile_options(-fsanitize=${PUNA_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${PUNA_SANITIZE})
endif()
if(PUNA_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

find_program(PUNA_CCACHE ccache)
if(PUNA_CCACHE)
  # Without these settings, nothing that uses a precompiled header is cached.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros ${PUNA_CCACHE})
  add_compile_options("$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
endif()
include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=mold PUNA_HAS_MOLD)
if(PUNA_HAS_MOLD)
  add_link_options(-fuse-ld=mold)
endif()

find_package(PkgConfig REQUIRED)
