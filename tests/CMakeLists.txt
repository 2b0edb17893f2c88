find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# Test code is mostly assertion macros, which take long to optimise and gain nothing from it.
add_compile_options(-O0)

add_library(test_support STATIC support/support.cpp)
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
set_source_files_properties(support/support.cpp PROPERTIES
                            COMPILE_DEFINITIONS PUNA_SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
target_link_libraries(test_support PUBLIC puna_base GTest::gtest GTest::gtest_main)
target_precompile_headers(test_support PRIVATE ${PUNA_COMMON_HEADERS} <gtest/gtest.h>)

file(GLOB lists CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
list(REMOVE_ITEM lists fuzz/CMakeLists.txt)
foreach(list IN LISTS lists)
  get_filename_component(folder ${list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
