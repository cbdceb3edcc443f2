/* Finds the programs that rankrun installs in libexec. */
#ifndef RANKRUN_UTIL_HELPER_PROGRAM_H
#define RANKRUN_UTIL_HELPER_PROGRAM_H

/*
 * Returns the path of the program, or the one at which it should have been
 * installed. This blocks.
 */
char *helper_program_find(const char *name);

#endif
