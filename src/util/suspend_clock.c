#include "src/util/suspend_clock.h"

#include <event2/event.h>

#include "src/util/clock.h"
#include "src/util/xalloc.h"

#define USUAL_LATENESS_MS 20

void suspend_clock_init(struct suspend_clock *watch, struct event_base *base,
                        void (*due_cb)(int, short, void *), void *arg)
{
    *watch = (struct suspend_clock){xcheck(evtimer_new(base, due_cb, arg)),
                                    NEVER, 0, 0};
}

void suspend_clock_clear(struct suspend_clock *watch)
{
    event_free(watch->timer);
}

int64_t suspend_clock_read(struct suspend_clock *watch)
{
    int64_t real_ms = clock_now_ms();

    if (real_ms - USUAL_LATENESS_MS > watch->expected_ms) {
        int64_t lost_ms = real_ms - USUAL_LATENESS_MS - watch->expected_ms;

        watch->lost_ms += lost_ms;
        watch->untold_ms += lost_ms;
        watch->expected_ms = real_ms - USUAL_LATENESS_MS;
    }
    return real_ms - watch->lost_ms;
}

int64_t suspend_clock_take_suspended(struct suspend_clock *watch)
{
    int64_t lost_ms = watch->untold_ms;

    watch->untold_ms = 0;
    return lost_ms;
}

void suspend_clock_wake_at(struct suspend_clock *watch, int64_t deadline_ms)
{
    /* The process may have stood still since the caller's own reading. */
    int64_t now_ms = suspend_clock_read(watch);

    watch->expected_ms = deadline_ms == NEVER
                             ? NEVER
                             : MAX(deadline_ms, now_ms) + watch->lost_ms;
    timer_start_at(watch->timer, watch->expected_ms);
}
