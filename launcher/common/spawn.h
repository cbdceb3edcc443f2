/* Turns a forked process into a worker. */
#ifndef RANKRUN_LAUNCHER_COMMON_SPAWN_H
#define RANKRUN_LAUNCHER_COMMON_SPAWN_H

#include <sched.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "src/output/output.h"

struct spawn {
    struct strv argv;
    struct strv env;
    int streams[STREAM_COUNT]; /* -1 keeps the launcher's */
    const cpu_set_t *cpus;     /* or NULL */
    const struct rlimit *file_limit;
    int descriptor; /* stays open under the same number; 0 for none */
};

/* Call this once, with all signals blocked, before forking the workers. */
void spawn_reset_signal_actions(void);

/*
 * Call this with all signals blocked. It returns only on failure, with the
 * errno.
 */
int spawn_become(const struct spawn *spawn, pid_t parent);

void spawn_clear(struct spawn *spawn);

#endif
