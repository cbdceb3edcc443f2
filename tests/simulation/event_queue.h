/*
 * Simulated time, and the processes that run in it. Nothing ever waits: each
 * step jumps to the earliest timer and fires it. Timers that are due at the
 * same time fire in the order in which they were set, so a seed always takes
 * the same course.
 */
#ifndef RANKRUN_TESTS_SIMULATION_EVENT_QUEUE_H
#define RANKRUN_TESTS_SIMULATION_EVENT_QUEUE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A launcher or the daemon, as the kernel would see it. */
struct sim_process {
    const char *name;
    int node;
    int64_t clock_offset_ms; /* the clocks of two hosts never agree */
    int64_t frozen_until_ms; /* as by SIGSTOP */
    int64_t no_descriptors_until_ms;
    struct sim_launcher *launcher; /* NULL for the daemon */
};

/* A timer fires once. One that is filled with zeroes is not set. */
struct sim_timer {
    /*
     * The timer waits while its owner is frozen, and fires as that process. A
     * timer without an owner belongs to the network, a keeper or the scenario.
     */
    struct sim_process *owner;
    void (*fire)(void *arg);
    void *arg;
    int64_t at_ms;
    uint64_t sequence;
    size_t heap_index; /* 0 while the timer is not set */
    int64_t counted_since_ms;
    int firings;
};

/* The process whose code is running. Set it before a call into the product. */
extern struct sim_process *current_process;

bool process_is_frozen(const struct sim_process *process);

/* The process's event loop, for the product's functions that take one. */
struct event_base *process_base(struct sim_process *process);

void sim_timer_set(struct sim_timer *timer, int64_t at_ms,
                   void (*fire)(void *arg), void *arg);
void sim_timer_cancel(struct sim_timer *timer);
bool sim_timer_is_set(const struct sim_timer *timer);

/* Sets a timer that has no owner and cannot be cancelled. */
void event_queue_add(int64_t at_ms, void (*fire)(void *arg), void *arg);

/* Fires the earliest timer. Returns false if none is set. */
bool event_queue_step(void);
void event_queue_clear(void);

#endif
