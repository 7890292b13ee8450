# A script: writes to `list`, as a DLL's exports, the functions of `objects` whose names begin with `prefix`.
execute_process(COMMAND ${nm} --portability ${objects} OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "\n${prefix}[a-z0-9_]+ T" functions "\n${symbols}")
list(TRANSFORM functions REPLACE " T$" "")
file(WRITE ${list} EXPORTS ${functions} "\n")
