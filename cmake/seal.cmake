# A script: turns the object file `open` into `sealed`, whose only global symbols are those that the version script
# `exports` names. `nm` and `objcopy` are the toolchain's.
file(READ ${exports} patterns)
string(REGEX REPLACE ".*global:(.*)local:.*" "\\1" patterns "${patterns}")
string(REGEX MATCHALL "[^; \r\n]+" patterns "${patterns}")
list(TRANSFORM patterns PREPEND --keep-global-symbol=)

# g++ marks the variables of inline functions as unique, and objcopy makes those local only once they are weak.
execute_process(COMMAND ${nm} --portability ${open} OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "\n[^ \n]+ u " unique "\n${symbols}")
list(TRANSFORM unique REPLACE "\n(.+) u " "\\1")
list(TRANSFORM unique PREPEND --weaken-symbol= OUTPUT_VARIABLE weakened)
list(TRANSFORM unique PREPEND --localize-symbol=)
# Without its group, a section cannot be dropped in favour of the program's of that name.
execute_process(COMMAND ${objcopy} --remove-section=.group ${weakened} ${open} COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${objcopy} --localize-hidden ${unique} --wildcard ${patterns} ${open} ${sealed}
                COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE ${open})
