cmake_minimum_required(VERSION 3.22)
project(puna VERSION 0.1.0 LANGUAGES CXX)

option(PUNA_TESTS "Build the tests" OFF)
option(PUNA_FUZZ "Build the libFuzzer targets (needs clang)" OFF)
option(PUNA_WERROR "Treat warnings as errors" OFF)
set(PUNA_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/toolchain.cmake)
include(cmake/targets.cmake)
include(cmake/cuda.cmake)
include(cmake/vulkan.cmake)

# A folder may include only the folders before it; a test reads this list and checks that.
set(PUNA_FOLDERS
    base options quant formats hub text jinja grammar media program backends cluster layers models
    sampling engine chat speech runtime tools server cli capi)
set(PUNA_LIBRARIES ${PUNA_FOLDERS})
list(REMOVE_ITEM PUNA_LIBRARIES cli capi)
list(TRANSFORM PUNA_LIBRARIES PREPEND puna_)

foreach(folder IN LISTS PUNA_FOLDERS)
  add_subdirectory(src/${folder})
endforeach()

if(PUNA_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(PUNA_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
include(cmake/install.cmake OPTIONAL)
