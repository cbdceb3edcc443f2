/* A pause stands for a suspension, wherever in the event loop that falls. */
#include <event2/event.h>
#include <poll.h>

#include "src/util/suspend_clock.h"
#include "tests/support/unit.h"

#define TICK_MS 10
#define PAUSE_MS 300

static void due_cb(evutil_socket_t fd, short events, void *arg)
{
}

START_TEST(a_pause_before_or_after_the_timer_is_set_does_not_count)
{
    struct event_base *base = event_base_new();
    struct suspend_clock clock;

    suspend_clock_init(&clock, base, due_cb, NULL);
    suspend_clock_wake_at(&clock, suspend_clock_read(&clock));

    int64_t before_ms = suspend_clock_read(&clock);
    poll(NULL, 0, _i == 0 ? PAUSE_MS : 0);
    suspend_clock_wake_at(&clock, before_ms + TICK_MS);
    poll(NULL, 0, _i == 1 ? PAUSE_MS : 0);
    ck_assert_int_lt(suspend_clock_read(&clock) - before_ms, PAUSE_MS / 2);
    ck_assert_int_gt(suspend_clock_take_suspended(&clock), PAUSE_MS / 2);
    suspend_clock_clear(&clock);
    event_base_free(base);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(
        tests, a_pause_before_or_after_the_timer_is_set_does_not_count, 0, 2);
}
