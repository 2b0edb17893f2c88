# No fuzzer calls the server, which is slow to compile.
list(REMOVE_ITEM PUNA_LIBRARIES puna_server)

add_custom_target(fuzzers)
file(GLOB sources CONFIGURE_DEPENDS *_fuzzer.cpp)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${PUNA_LIBRARIES})
  target_include_directories(${name} PRIVATE ..)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${name})
endforeach()
