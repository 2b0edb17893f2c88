file(GLOB sources CONFIGURE_DEPENDS vulkan/*.cpp)
target_sources(puna_backends PRIVATE ${sources})
set_property(SOURCE gpus.cpp APPEND PROPERTY COMPILE_DEFINITIONS PUNA_VULKAN)
# An SDK's folder may hold other libraries' headers too, which must not hide the system's.
set(headers ${CMAKE_CURRENT_BINARY_DIR}/vulkan_headers)
file(MAKE_DIRECTORY ${headers})
foreach(folder vulkan vk_video)
  file(CREATE_LINK ${PUNA_VULKAN_INCLUDE}/${folder} ${headers}/${folder} SYMBOLIC)
endforeach()
set_property(SOURCE ${sources} APPEND PROPERTY INCLUDE_DIRECTORIES ${headers} ${CMAKE_CURRENT_BINARY_DIR})

file(GLOB shaders CONFIGURE_DEPENDS vulkan/shaders/*.comp)
if(NOT PUNA_COOPERATIVE_MATRICES)
  list(FILTER shaders EXCLUDE REGEX "cooperative[^/]*$")
endif()
set(arrays "")
set(entries "")
foreach(shader IN LISTS shaders)
  cmake_path(GET shader STEM name)
  set(words ${CMAKE_CURRENT_BINARY_DIR}/shaders/${name}.words)
  # The driver optimises, once it knows the constants.
  add_custom_command(
    OUTPUT ${words}
    COMMAND ${PUNA_GLSLC} --target-env=vulkan1.2 $<$<BOOL:${PUNA_WERROR}>:-Werror> -mfmt=num -MD -MF ${words}.d -o ${words} ${shader}
    DEPENDS ${shader}
    DEPFILE ${words}.d
    COMMENT "Compiling the shader ${name}"
    COMMAND_EXPAND_LISTS VERBATIM)
  set_property(SOURCE vulkan/shader_code.cpp APPEND PROPERTY OBJECT_DEPENDS ${words})
  target_sources(shaders PRIVATE ${words})
  string(APPEND arrays "constexpr uint32_t ${name}_words[] = {\n#include \"${name}.words\"\n};\n")
  string(APPEND entries "{\"${name}\", ${name}_words}, ")
endforeach()
file(CONFIGURE OUTPUT shaders/all.inc CONTENT "${arrays}constexpr Shader shaders[] = {${entries}};\n")
