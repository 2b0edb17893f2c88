# CPack runs this between installing the files and packing them.
set(script_DEB finish-deb)
set(script_TGZ finish-tarball)
execute_process(COMMAND ${CMAKE_CURRENT_LIST_DIR}/${script_${CPACK_GENERATOR}} ${CPACK_TEMPORARY_DIRECTORY}
                COMMAND_ERROR_IS_FATAL ANY)
