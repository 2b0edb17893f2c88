# Small programs through which the Python tests reach what the command line does not show.
find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${PUNA_LIBRARIES} nlohmann_json::nlohmann_json)
endforeach()
