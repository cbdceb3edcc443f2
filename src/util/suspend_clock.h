/*
 * A clock that stands still while this process does, so that time spent
 * suspended or starved counts against no peer. It tells by its timer being
 * late.
 */
#ifndef RANKRUN_UTIL_SUSPEND_CLOCK_H
#define RANKRUN_UTIL_SUSPEND_CLOCK_H

#include <stdint.h>

struct event;
struct event_base;

struct stopwatch {
    struct event *timer;
    int64_t expected_ms; /* when the timer should fire, on the real clock */
    int64_t lost_ms;
    int64_t untold_ms;
};

void stopwatch_init(struct stopwatch *watch, struct event_base *base,
                    void (*due_cb)(int, short, void *), void *arg);
void stopwatch_clear(struct stopwatch *watch);

int64_t stopwatch_read(struct stopwatch *watch);

/* How long it has stood still since the last call. */
int64_t stopwatch_take_lost(struct stopwatch *watch);

/* due_ms is on this clock, or NEVER. */
void stopwatch_wake_at(struct stopwatch *watch, int64_t due_ms);

#endif
