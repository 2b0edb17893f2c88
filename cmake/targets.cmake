# Reading these takes most of the time that a typical file takes to compile, so they are read once.
set(PUNA_COMMON_HEADERS
    <algorithm> <array> <chrono> <cmath> <filesystem> <functional> <map> <memory> <optional> <span> <string> <vector>
    <fmt/format.h>)
find_package(fmt REQUIRED)
find_package(Threads REQUIRED)
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_library(common_headers OBJECT ${PROJECT_BINARY_DIR}/empty.cpp)
target_link_libraries(common_headers PRIVATE fmt::fmt Threads::Threads)
target_precompile_headers(common_headers PRIVATE ${PUNA_COMMON_HEADERS})

# puna_library(NAME [USES folder...] [LINKS target...] [EXCLUDE regex])
# Makes the static library puna_NAME of every source file below the calling folder.
function(puna_library name)
  cmake_parse_arguments(ARG "" "EXCLUDE" "USES;LINKS" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  if(ARG_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX ${ARG_EXCLUDE})
  endif()
  list(TRANSFORM ARG_USES PREPEND puna_)
  add_library(puna_${name} STATIC ${sources})
  target_include_directories(puna_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(puna_${name} PUBLIC ${ARG_USES} PRIVATE ${ARG_LINKS})
  target_precompile_headers(puna_${name} REUSE_FROM common_headers)
endfunction()

# puna_test(NAME [USES folder...] [LINKS target...])
# Makes the GoogleTest program test_NAME of the calling folder's *_test.cpp files.
function(puna_test name)
  cmake_parse_arguments(ARG "" "" "USES;LINKS" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
  list(TRANSFORM ARG_USES PREPEND puna_)
  add_executable(test_${name} ${sources})
  target_link_libraries(test_${name} PRIVATE $<TARGET_NAME_IF_EXISTS:puna_${name}> ${ARG_USES} ${ARG_LINKS} test_support)
  target_precompile_headers(test_${name} REUSE_FROM test_support)
  add_test(NAME ${name} COMMAND test_${name} --gtest_brief=1)
  # They expect the CPU's results, on a machine with a GPU too.
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "CUDA_VISIBLE_DEVICES=;GGML_VK_VISIBLE_DEVICES=-1")
endfunction()
