/*
 * --checkpoint-signal. One launcher of a step watches the job's time limit.
 * When the signal is due, it tells all of them through the coordinator.
 */
#ifndef RANKRUN_LAUNCHER_SLURM_TIME_LIMIT_H
#define RANKRUN_LAUNCHER_SLURM_TIME_LIMIT_H

#include "src/config/plan.h"
#include "src/wire/message.h"

struct event_base;
struct time_limit;

struct time_limit_handlers {
    /*
     * This must cause time_limit_signal_workers in every launcher of the run.
     */
    void (*notify_all_launchers)(void *arg);
    /* If this returns false when the signal is due, it is never sent. */
    bool (*may_signal)(int signal, void *arg);
    /* This is called once at most. */
    void (*signal_workers)(int signal, void *arg);
    void *arg;
};

struct time_limit *time_limit_create(struct event_base *base,
                                     const struct plan *plan,
                                     struct time_limit_handlers handlers);
void time_limit_destroy(struct time_limit *limit);

/* Call this at each attempt, since the ranks decide which launcher watches. */
void time_limit_watch(struct time_limit *limit,
                      const struct placement *placement);

/* Sends the checkpoint signal, unless it has been sent or is not needed. */
void time_limit_signal_workers(struct time_limit *limit);

/* Call this when the run is ending, and the workers need no signal any more. */
void time_limit_cancel(struct time_limit *limit);

bool time_limit_has_signalled(const struct time_limit *limit);

#endif
