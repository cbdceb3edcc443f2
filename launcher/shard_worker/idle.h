/*
 * Notices when the processes below this one do nothing. It counts its looks and
 * not the time, so a job that was suspended has not been idle.
 */
#ifndef RANKRUN_LAUNCHER_SHARD_WORKER_IDLE_H
#define RANKRUN_LAUNCHER_SHARD_WORKER_IDLE_H

#include <stdint.h>

struct event;
struct event_base;

struct resource_usage {
    int64_t cpu_ms, bytes;
};

struct idle_monitor {
    int64_t interval_ms; /* 0 if it never looks */
    int64_t idle_ms;
    struct resource_usage
        usage; /* CPU time at the last look; bytes at the last work */
    struct event *timer;
    void (*idle)(int64_t idle_ms, void *arg); /* after each look at no work */
    void *arg;
};

/* The limit is the shortest time that matters, or 0. */
void idle_monitor_init(struct idle_monitor *idle_monitor,
                       struct event_base *base, int64_t limit_ms,
                       void (*idle)(int64_t idle_ms, void *arg), void *arg);
void idle_monitor_clear(struct idle_monitor *idle_monitor);

/* Counts from now. */
void idle_monitor_restart(struct idle_monitor *idle_monitor);

#endif
