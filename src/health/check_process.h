/*
 * A forked process that runs some of the checks, so that the event loop never
 * waits for a driver, a mount or the user's command.
 */
#ifndef RANKRUN_HEALTH_CHECK_PROCESS_H
#define RANKRUN_HEALTH_CHECK_PROCESS_H

#include <stdbool.h>
#include <sys/types.h>

struct bufferevent;
struct event_base;

/* Set the first four, and leave the rest zeroed. */
struct check_process {
    struct event_base *base;
    char *const *argv; /* of main, which the process overwrites; or NULL */
    /* Gets each line, and NULL when the process has gone. */
    void (*line_read)(char *line, void *arg);
    void *arg;

    struct bufferevent *socket; /* NULL unless the process runs */
    pid_t pid;
};

/* Runs body(arg) in a new process. Returns false if it cannot be made. */
bool check_process_start(struct check_process *process, void (*body)(void *),
                         void *arg);

/* Sends the process an empty line, on which rankrun-nvml checks again. */
void check_process_ask_again(struct check_process *process);

/*
 * Kills the process, if it runs, and all that it has started. This does not
 * wait, since a process that is stuck in the kernel may never end.
 */
void check_process_kill(struct check_process *process);

#endif
