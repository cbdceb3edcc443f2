/* Simulated time: a heap of events, and timers on top of it. */
#include <stdlib.h>

#include "src/util/clock.h"
#include "src/util/xalloc.h"
#include "tests/simulation/world.h"

#define MAX_FIRINGS_PER_SECOND 300
#define USUAL_LATENESS_MS 20

struct entry {
    int64_t at_ms;
    uint64_t ticket;
    void (*happen)(void *arg); /* NULL if arg is a timer */
    void *arg;
};

static struct entry *heap;
static size_t count, capacity;
static uint64_t last_ticket;

static bool precedes(const struct entry *a, const struct entry *b)
{
    return a->at_ms != b->at_ms ? a->at_ms < b->at_ms : a->ticket < b->ticket;
}

void event_queue_add(int64_t at_ms, void (*happen)(void *arg), void *arg)
{
    struct entry entry = {MAX(at_ms, world.now_ms), ++last_ticket, happen, arg};
    size_t at = count++;

    if (count > capacity) {
        capacity = 2 * count;
        heap = xreallocarray(heap, capacity, sizeof(*heap));
    }
    for (; at > 0 && precedes(&entry, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = entry;
}

static struct entry take_first(void)
{
    struct entry first = heap[0], last = heap[--count];
    size_t at = 0;

    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && precedes(&heap[child + 1], &heap[child]);
        if (!precedes(&heap[child], &last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

static void fire(struct timer *timer)
{
    if (timer->owner && launcher_is_frozen(timer->owner)) {
        timer_set(timer, timer->owner->frozen_until_ms, timer->fire,
                  timer->arg);
        return;
    }
    if (world.now_ms - timer->busy_since_ms >= 1000) {
        timer->busy_since_ms = world.now_ms;
        timer->firings = 0;
    }
    require(++timer->firings <= MAX_FIRINGS_PER_SECOND, "a timer spins");
    timer_cancel(timer);
    timer->fire(timer->arg);
}

bool event_queue_step(void)
{
    if (count == 0)
        return false;

    struct entry entry = take_first();
    world.now_ms = entry.at_ms;
    if (entry.happen)
        entry.happen(entry.arg);
    else if (((struct timer *)entry.arg)->ticket == entry.ticket &&
             !*world.violation.text)
        fire(entry.arg);
    return true;
}

void timer_set(struct timer *timer, int64_t at_ms, void (*fire_cb)(void *arg),
               void *arg)
{
    if (timer->ticket && timer->at_ms == at_ms && timer->fire == fire_cb)
        return;
    timer_cancel(timer);
    if (at_ms == NEVER)
        return;
    event_queue_add(at_ms, NULL, timer);
    timer->ticket = last_ticket;
    timer->at_ms = at_ms;
    timer->fire = fire_cb;
    timer->arg = arg;
}

void timer_cancel(struct timer *timer)
{
    timer->ticket = 0;
}

int64_t watch_catch_up(struct watch *watch)
{
    if (world.now_ms - USUAL_LATENESS_MS <= watch->expected_ms)
        return 0;

    int64_t lost_ms = world.now_ms - USUAL_LATENESS_MS - watch->expected_ms;
    watch->offset_ms -= lost_ms;
    watch->expected_ms += lost_ms;
    return lost_ms;
}

void watch_wake_at(struct watch *watch, int64_t deadline_ms,
                   void (*fire_cb)(void *arg), void *arg)
{
    watch->expected_ms =
        deadline_ms == NEVER
            ? NEVER
            : MAX(deadline_ms - watch->offset_ms, world.now_ms);
    timer_set(&watch->timer, watch->expected_ms, fire_cb, arg);
}
