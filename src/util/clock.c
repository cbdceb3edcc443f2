#include "src/util/clock.h"

#include <event2/event.h>
#include <time.h>

#include "src/util/macros.h"

int64_t clock_now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void timer_start(struct event *timer, int64_t delay_ms)
{
    struct timeval delay = {delay_ms / 1000, delay_ms % 1000 * 1000};

    evtimer_add(timer, &delay);
}

void timer_start_at(struct event *timer, int64_t deadline_ms)
{
    int64_t now = clock_now_ms();

    if (deadline_ms == NEVER)
        evtimer_del(timer);
    else
        timer_start(timer, MAX(deadline_ms - now, 0));
}
