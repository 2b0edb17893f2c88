# Scripts are the same for every processor, so a cross build takes those of the machine that builds.
find_file(PUNA_MARKED NAMES marked.umd.min.js marked.min.js marked.umd.js
          PATHS /usr/share/javascript/marked /usr/share/nodejs/marked/lib
          DOC "marked's script for browsers" NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
find_file(PUNA_DOMPURIFY NAMES purify.min.js purify.js
          PATHS /usr/share/nodejs/dompurify/dist /usr/share/javascript/dompurify
          DOC "DOMPurify's script for browsers" NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
if(NOT EXISTS "${PUNA_MARKED}" OR NOT EXISTS "${PUNA_DOMPURIFY}")
  message(FATAL_ERROR "The web page needs marked and DOMPurify. Install libjs-marked and node-dompurify, or name "
                      "their scripts with -DPUNA_MARKED=FILE and -DPUNA_DOMPURIFY=FILE.")
endif()

# puna_embed_page(TARGET FOLDER)
# Defines embedded_files() of server/embedded_files.h in the target: the folder's files and the two libraries.
function(puna_embed_page target folder)
  file(GLOB names CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/*.html ${folder}/*.css ${folder}/*.js ${folder}/*.svg)
  list(TRANSFORM names PREPEND ${folder}/ OUTPUT_VARIABLE paths)
  list(APPEND names marked.js purify.js)
  list(APPEND paths ${PUNA_MARKED} ${PUNA_DOMPURIFY})

  foreach(name path IN ZIP_LISTS names paths)
    string(MAKE_C_IDENTIFIER puna_page_${name} symbol)
    string(APPEND assembly "  .globl ${symbol}, ${symbol}_end\n  .hidden ${symbol}, ${symbol}_end\n"
                           "${symbol}:\n  .incbin \"${path}\"\n${symbol}_end:\n")
    string(APPEND declarations "extern \"C\" const char ${symbol}[], ${symbol}_end[];\n")
    string(APPEND entries "      {\"${name}\", {${symbol}, ${symbol}_end}},\n")
  endforeach()

  set(source ${CMAKE_CURRENT_BINARY_DIR}/embedded_files.cpp)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include "server/embedded_files.h"

asm(R"(
  .pushsection .rodata
@assembly@  .popsection
)");

@declarations@
std::span<const puna::server::EmbeddedFile> puna::server::embedded_files() {
  static const EmbeddedFile files[] = {
@entries@  };
  return files;
}
]])
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS "${paths}" SKIP_PRECOMPILE_HEADERS ON)
  target_sources(${target} PRIVATE ${source})
endfunction()
