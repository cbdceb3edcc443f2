/*
 * A clock that stands still while this process is stopped or starved of CPU, so
 * that no peer is taken for silent because of our own pause. The clock notices
 * a pause only by its timer being late, so its user must keep that timer set.
 */
#ifndef RANKRUN_UTIL_SUSPEND_CLOCK_H
#define RANKRUN_UTIL_SUSPEND_CLOCK_H

#include <stdint.h>

struct event;
struct event_base;

struct suspend_clock {
    struct event *timer;
    int64_t expected_ms; /* when the timer should fire, on the real clock */
    int64_t suspended_ms;
    int64_t unreported_ms;
};

void suspend_clock_init(struct suspend_clock *clock, struct event_base *base,
                        void (*due_cb)(int, short, void *), void *arg);
void suspend_clock_clear(struct suspend_clock *clock);

int64_t suspend_clock_read(struct suspend_clock *clock);

/* Returns how long the clock has stood still since the last call. */
int64_t suspend_clock_take_suspended(struct suspend_clock *clock);

/* deadline_ms is on this clock, or NEVER. */
void suspend_clock_wake_at(struct suspend_clock *clock, int64_t deadline_ms);

#endif
