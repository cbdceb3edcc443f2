/* The monotonic clock, and libevent's timers in milliseconds. */
#ifndef RANKRUN_UTIL_CLOCK_H
#define RANKRUN_UTIL_CLOCK_H

#include <stdint.h>

struct event;

#define NEVER INT64_MAX

/* Milliseconds on CLOCK_MONOTONIC. */
int64_t clock_now_ms(void);

/* Sets a libevent timer to fire once, delay_ms from now. */
void timer_start(struct event *timer, int64_t delay_ms);

/* Sets the timer for a time on clock_now_ms(). NEVER cancels it. */
void timer_start_at(struct event *timer, int64_t deadline_ms);

#endif
