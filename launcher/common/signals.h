/* Delivers the launcher's own signals as events of the loop. */
#ifndef RANKRUN_LAUNCHER_COMMON_SIGNALS_H
#define RANKRUN_LAUNCHER_COMMON_SIGNALS_H

#include "src/config/plan.h"

struct event_base;
struct signals;

/*
 * A sender such as scancel signals every process of the job, one after another.
 * window_ms is how long the same signal may then take to reach the keeper,
 * which waits that long before it signals the workers itself.
 */
struct signal_handlers {
    void (*stop)(int signal, int window_ms, void *arg);
    void (*forward)(int signal, int window_ms, void *arg);
    /*
     * This is called before Ctrl-Z or Slurm suspends the launcher, and again
     * when it resumes.
     */
    void (*pause)(bool paused, void *arg);
    void *arg;
};

/* Call this before any thread starts. From then on, every child is reaped. */
struct signals *signals_create(struct event_base *base, const struct plan *plan,
                               struct signal_handlers handlers);
void signals_destroy(struct signals *signals);

/*
 * Handles a signal that another process has passed on, unless the same one
 * comes directly within window_ms before or after, as from scancel --full.
 */
void signals_relay(struct signals *signals, int number, int window_ms);

/* Returns window_ms for a signal that has so far reached another process. */
int signals_window_ms(const struct signals *signals, bool on_another_node);

#endif
