/* The name under which ps and pkill see a forked process. */
#ifndef RANKRUN_UTIL_PROCESS_NAME_H
#define RANKRUN_UTIL_PROCESS_NAME_H

/* Also overwrites the command line, if argv is main's. It may be NULL. */
void process_name_set(const char *name, char *const *argv);

#endif
