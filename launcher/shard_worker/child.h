/*
 * The process of the command that a slot runs. The command stays in the slot's
 * process group, so that the keeper's signals reach it as they would reach a
 * worker. It counts as ended only when every process that it started has ended
 * too, since those may still be writing its result.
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
    pid_t pid; /* 0 while no command runs */
    int64_t started_ms;
    bool exited;
    int status;
    int signals_sent;
    char *staging;     /* where the command writes its result, or NULL */
    int grace_periods; /* how many its leftover processes have had */
    char *writer; /* the name of a leftover process that we stopped, or NULL */
    struct event *timer;
    void (*ended)(int status, void *arg);
    void *arg;
};

void child_init(struct child *child, struct event_base *base,
                void (*ended)(int status, void *arg), void *arg);
void child_clear(struct child *child);

/* Call this with all signals blocked. Returns 0, or the errno. */
int child_start(struct child *child, char *const *argv, const struct strv *env,
                const char *staging);

/* Call this after each SIGCHLD. It may call the ended callback. */
void child_reap(struct child *child);

/* Signals the command's own process, and none of its children. */
void child_signal(const struct child *child, int signal);

/* Sends SIGTERM to the command and all its descendants, and soon SIGKILL. */
void child_stop(struct child *child);

#endif
