/*
 * The command that a slot runs. It stays in the slot's process group, so the
 * keeper's signals reach it as they would a worker. It has ended only when all
 * that it started has too, since those may still be writing its result.
 */
#ifndef RANKRUN_LAUNCHER_SHARD_WORKER_CHILD_H
#define RANKRUN_LAUNCHER_SHARD_WORKER_CHILD_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "src/util/strv.h"

struct event;
struct event_base;

struct child {
    pid_t pid; /* 0 while there is none */
    int64_t started_ms;
    bool exited;
    int status;
    int signals_sent;
    char *staging_path; /* where it writes its result, or NULL */
    int grace_periods;  /* that its leftovers have had */
    char *writer;       /* a leftover that had to be stopped, or NULL */
    struct event *timer;
    void (*ended)(int status, void *arg);
    void *arg;
};

void child_init(struct child *child, struct event_base *base,
                void (*ended)(int status, void *arg), void *arg);
void child_clear(struct child *child);

/* Call with all signals blocked. Returns 0, or the errno. */
int child_start(struct child *child, char *const *argv, const struct strv *env,
                const char *staging_path);

/* For each SIGCHLD. */
void child_reap(struct child *child);

/* To the command alone. */
void child_signal(const struct child *child, int signal);

/* TERM to all of it, and soon KILL. */
void child_stop(struct child *child);

#endif
