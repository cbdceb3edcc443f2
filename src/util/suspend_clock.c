#include "src/util/suspend_clock.h"

#include <event2/event.h>

#include "src/util/clock.h"
#include "src/util/xalloc.h"

#define USUAL_LATENESS_MS 20

void suspend_clock_init(struct suspend_clock *clock, struct event_base *base,
                        void (*due_cb)(int, short, void *), void *arg)
{
    *clock = (struct suspend_clock){xcheck(evtimer_new(base, due_cb, arg)),
                                    NEVER, 0, 0};
}

void suspend_clock_clear(struct suspend_clock *clock)
{
    event_free(clock->timer);
}

int64_t suspend_clock_read(struct suspend_clock *clock)
{
    int64_t real_ms = clock_now_ms();

    if (real_ms - USUAL_LATENESS_MS > clock->expected_ms) {
        int64_t suspended_ms = real_ms - USUAL_LATENESS_MS - clock->expected_ms;

        clock->suspended_ms += suspended_ms;
        clock->unreported_ms += suspended_ms;
        clock->expected_ms = real_ms - USUAL_LATENESS_MS;
    }
    return real_ms - clock->suspended_ms;
}

int64_t suspend_clock_take_suspended(struct suspend_clock *clock)
{
    int64_t suspended_ms = clock->unreported_ms;

    clock->unreported_ms = 0;
    return suspended_ms;
}

void suspend_clock_wake_at(struct suspend_clock *clock, int64_t deadline_ms)
{
    /* The process may have stood still since the caller's own reading. */
    int64_t now_ms = suspend_clock_read(clock);

    clock->expected_ms = deadline_ms == NEVER
                             ? NEVER
                             : MAX(deadline_ms, now_ms) + clock->suspended_ms;
    timer_start_at(clock->timer, clock->expected_ms);
}
