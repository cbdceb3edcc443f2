#include "tests/simulation/event_queue.h"

#include <stdlib.h>

#include "src/util/xalloc.h"
#include "tests/simulation/world.h"

#define MAX_FIRINGS_PER_SECOND 300

struct one_shot {
    struct sim_timer timer;
    void (*fire)(void *arg);
    void *arg;
};

struct sim_process *current_process;

/* A binary heap whose root is at index 1. */
static struct sim_timer **heap;
static size_t count, capacity;
static uint64_t last_sequence;

bool process_is_frozen(const struct sim_process *process)
{
    return world.now_ms < process->frozen_until_ms;
}

static bool precedes(const struct sim_timer *a, const struct sim_timer *b)
{
    return a->at_ms != b->at_ms ? a->at_ms < b->at_ms
                                : a->sequence < b->sequence;
}

static void put(struct sim_timer *timer, size_t index)
{
    heap[index] = timer;
    timer->heap_index = index;
}

/* Fills the hole at this index, and moves the timer to where it belongs. */
static void sift(struct sim_timer *timer, size_t index)
{
    for (; index > 1 && precedes(timer, heap[index / 2]); index /= 2)
        put(heap[index / 2], index);
    for (size_t child; (child = 2 * index) <= count; index = child) {
        child += child < count && precedes(heap[child + 1], heap[child]);
        if (!precedes(heap[child], timer))
            break;
        put(heap[child], index);
    }
    put(timer, index);
}

bool sim_timer_is_set(const struct sim_timer *timer)
{
    return timer->heap_index != 0;
}

void sim_timer_set(struct sim_timer *timer, int64_t at_ms,
                   void (*fire)(void *arg), void *arg)
{
    timer->at_ms = MAX(at_ms, world.now_ms);
    timer->sequence = ++last_sequence;
    timer->fire = fire;
    timer->arg = arg;
    if (count + 1 >= capacity) {
        capacity = 2 * (count + 1);
        heap = xreallocarray(heap, capacity, sizeof(struct sim_timer *));
    }
    sift(timer, sim_timer_is_set(timer) ? timer->heap_index : ++count);
}

void sim_timer_cancel(struct sim_timer *timer)
{
    if (!sim_timer_is_set(timer))
        return;

    struct sim_timer *last = heap[count--];
    if (last != timer)
        sift(last, timer->heap_index);
    timer->heap_index = 0;
}

static void one_shot_cb(void *arg)
{
    struct one_shot *shot = arg;

    shot->fire(shot->arg);
    free(shot);
}

void event_queue_add(int64_t at_ms, void (*fire)(void *arg), void *arg)
{
    struct one_shot *shot = xcalloc(1, sizeof(*shot));

    shot->fire = fire;
    shot->arg = arg;
    sim_timer_set(&shot->timer, at_ms, one_shot_cb, shot);
}

/* A timer that fires again and again would keep a real process's CPU busy. */
static void count_firing(struct sim_timer *timer)
{
    if (world.now_ms - timer->counted_since_ms >= 1000) {
        timer->counted_since_ms = world.now_ms;
        timer->firings = 0;
    }
    require(++timer->firings <= MAX_FIRINGS_PER_SECOND, "a timer of %s spins",
            timer->owner ? timer->owner->name : "the simulation");
}

bool event_queue_step(void)
{
    if (count == 0)
        return false;

    struct sim_timer *timer = heap[1];
    world.now_ms = timer->at_ms;
    if (timer->owner && process_is_frozen(timer->owner)) {
        sim_timer_set(timer, timer->owner->frozen_until_ms, timer->fire,
                      timer->arg);
        return true;
    }
    sim_timer_cancel(timer);
    count_firing(timer);
    current_process = timer->owner;
    timer->fire(timer->arg);
    current_process = NULL;
    return true;
}

void event_queue_clear(void)
{
    for (; count > 0; count--) {
        heap[count]->heap_index = 0;
        if (heap[count]->fire == one_shot_cb)
            free(heap[count]->arg);
    }
}
