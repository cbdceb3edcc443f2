/* The launcher's own signals, as events of the loop. */
#ifndef RANKRUN_LAUNCHER_COMMON_SIGNALS_H
#define RANKRUN_LAUNCHER_COMMON_SIGNALS_H

#include "src/config/plan.h"

struct event_base;
struct signals;

/*
 * window_ms is how long the same signal may take to reach the keeper, if its
 * sender is signalling every process of the job.
 */
struct signal_handlers {
    void (*stop)(int signal, int window_ms, void *arg);
    void (*forward)(int signal, int window_ms, void *arg);
    /* Before Ctrl-Z or Slurm suspends the launcher, and when it goes on. */
    void (*pause)(bool paused, void *arg);
    void *arg;
};

/* Call before any thread starts. It also reaps every child. */
struct signals *signals_create(struct event_base *base, const struct plan *plan,
                               struct signal_handlers handlers);
void signals_destroy(struct signals *signals);

/*
 * Handles a signal that another process has passed on, unless the same one
 * comes directly within window_ms before or after, as from scancel --full.
 */
void signals_relay(struct signals *signals, int number, int window_ms);

/* The window for a signal that has so far reached some other process. */
int signals_window_ms(const struct signals *signals, bool on_another_node);

#endif
