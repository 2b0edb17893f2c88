# Small programs through which the Python tests reach what the command line does not show.
set(libraries ${PUNA_FOLDERS})
list(REMOVE_ITEM libraries cli)
list(TRANSFORM libraries PREPEND puna_)
find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${libraries} nlohmann_json::nlohmann_json)
endforeach()
