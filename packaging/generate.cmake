# Runs at install time: the program writes its own man page and schemas into OUTPUT.
function(write_from_program file)
  execute_process(COMMAND ${PROGRAM} ${ARGN} OUTPUT_FILE ${OUTPUT}/${file}
                  COMMAND_ERROR_IS_FATAL ANY)
endfunction()

write_from_program(devbox.1 manual)
write_from_program(devbox.schema.json policy schema)
write_from_program(config.schema.json policy schema --user)
file(ARCHIVE_CREATE OUTPUT ${OUTPUT}/devbox.1.gz PATHS ${OUTPUT}/devbox.1 FORMAT raw
     COMPRESSION GZip)
