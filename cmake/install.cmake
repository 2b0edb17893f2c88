# The component `program`, and the packages of all components. A Python wheel holds none of this.
if(SKBUILD)
  return()
endif()
include(GNUInstallDirs)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME program)
set(packaging ${PROJECT_SOURCE_DIR}/packaging)
set(generated ${PROJECT_BINARY_DIR}/generated)

install(TARGETS puna)

# The links are kept off the path, since llama.cpp and whisper.cpp may be installed too.
set(link_folder lib/puna/bin)
file(RELATIVE_PATH program ${CMAKE_INSTALL_PREFIX}/${link_folder} ${CMAKE_INSTALL_FULL_BINDIR}/puna)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/cli/verbs.cpp)
file(READ src/cli/verbs.cpp verbs)
string(REGEX MATCHALL "(llama|whisper)-[a-z]+" links "${verbs}")
file(MAKE_DIRECTORY ${generated}/links)
foreach(link IN LISTS links)
  file(CREATE_LINK ${program} ${generated}/links/${link} SYMBOLIC)
  install(FILES ${generated}/links/${link} DESTINATION ${link_folder})
endforeach()

if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(
    OUTPUT ${generated}/puna.bash ${generated}/_puna ${generated}/puna.fish ${generated}/man1/puna.1
    COMMAND puna completion bash > puna.bash
    COMMAND puna completion zsh > _puna
    COMMAND puna completion fish > puna.fish
    COMMAND ${CMAKE_COMMAND} -E rm -rf man1
    COMMAND puna manual man1
    DEPENDS puna
    WORKING_DIRECTORY ${generated}
    COMMENT "Writing the completions and the man pages")
  add_custom_target(completions_and_manual ALL DEPENDS ${generated}/man1/puna.1)
  install(FILES ${generated}/puna.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME puna)
  install(FILES ${generated}/_puna DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
  install(FILES ${generated}/puna.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
  install(DIRECTORY ${generated}/man1 DESTINATION ${CMAKE_INSTALL_MANDIR})
endif()

install(FILES ${packaging}/puna.service DESTINATION lib/systemd/system)
install(FILES ${packaging}/puna.sysusers DESTINATION lib/sysusers.d RENAME puna.conf)
install(FILES ${packaging}/puna.default DESTINATION ${CMAKE_INSTALL_DOCDIR})

install(FILES README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
# Code of these is inside the program. Only Debian and its kin keep their notices there.
foreach(package libjs-marked node-dompurify nlohmann-json3-dev libfast-float-dev libfmt-dev libsimdjson-dev)
  install(FILES /usr/share/doc/${package}/copyright DESTINATION ${CMAKE_INSTALL_DOCDIR}/notices RENAME ${package} OPTIONAL)
endforeach()

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_FILE_NAME puna-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The puna authors" CACHE STRING "The maintainer of the .deb, as NAME <ADDRESS>")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "engine for language, embedding, vision and speech models")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${packaging}/finish.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "puna runs models on this machine, from the command line or as a server. It
opens the files, takes the flags and speaks the APIs of llama.cpp and
whisper.cpp, and opens Hugging Face folders too.")
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, systemd-standalone-sysusers | systemd-sysusers")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ffmpeg)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS openmpi-bin)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm triggers)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${packaging}/debian/)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
