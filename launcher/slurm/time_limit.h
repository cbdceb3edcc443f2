/*
 * --checkpoint-signal. One launcher of a step watches the job's time limit, and
 * has Slurm nudge all of them when the signal is due.
 */
#ifndef LAUNCHER_TIME_LIMIT_H
#define LAUNCHER_TIME_LIMIT_H

#include "config/plan.h"
#include "wire/message.h"

struct event_base;
struct time_limit;

/* Call after signals_create. signal_workers is called once at most. */
struct time_limit *
time_limit_create(struct event_base *base, const struct plan *plan,
                  void (*signal_workers)(int signal, void *arg), void *arg);
void time_limit_destroy(struct time_limit *limit);

/* At each attempt, since the ranks decide who watches. */
void time_limit_watch(struct time_limit *limit,
                      const struct placement *placement);

/* The run is ending, so the workers need no warning. */
void time_limit_dismiss(struct time_limit *limit);

bool time_limit_has_signalled(const struct time_limit *limit);

#endif
