#include "src/util/suspend_clock.h"

#include <event2/event.h>

#include "src/util/clock.h"
#include "src/util/xalloc.h"

#define USUAL_LATENESS_MS 20

void stopwatch_init(struct stopwatch *watch, struct event_base *base,
                    void (*due_cb)(int, short, void *), void *arg)
{
    *watch =
        (struct stopwatch){xcheck(evtimer_new(base, due_cb, arg)), NEVER, 0, 0};
}

void stopwatch_clear(struct stopwatch *watch)
{
    event_free(watch->timer);
}

int64_t stopwatch_read(struct stopwatch *watch)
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

int64_t stopwatch_take_lost(struct stopwatch *watch)
{
    int64_t lost_ms = watch->untold_ms;

    watch->untold_ms = 0;
    return lost_ms;
}

void stopwatch_wake_at(struct stopwatch *watch, int64_t due_ms)
{
    /* The process may have stood still since the caller's own reading. */
    int64_t now_ms = stopwatch_read(watch);

    watch->expected_ms =
        due_ms == NEVER ? NEVER : MAX(due_ms, now_ms) + watch->lost_ms;
    timer_start_at(watch->timer, watch->expected_ms);
}
