/* Sets the name under which ps and pkill see a forked process. */
#ifndef RANKRUN_UTIL_PROCESS_NAME_H
#define RANKRUN_UTIL_PROCESS_NAME_H

/* Given main's argv, this overwrites the command line too. argv may be NULL. */
void process_name_set(const char *name, char *const *argv);

#endif
