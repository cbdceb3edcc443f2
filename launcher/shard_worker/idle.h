/*
 * Notices when our descendants use hardly any CPU time and do hardly any I/O.
 * Idle time is counted in samples and not read from a clock, so that the time
 * for which a job was suspended does not count.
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
    int64_t interval_ms; /* 0 if no samples are taken */
    int64_t idle_ms;
    struct resource_usage
        /*
         * CPU time is as of the last sample, and bytes as of the last activity.
         */
        usage;
    struct event *timer;
    /* Called after each sample that shows no activity. */
    void (*idle)(int64_t idle_ms, void *arg);
    void *arg;
};

/* limit_ms is the shortest idle time to detect. With 0, nothing is sampled. */
void idle_monitor_init(struct idle_monitor *idle_monitor,
                       struct event_base *base, int64_t limit_ms,
                       void (*idle)(int64_t idle_ms, void *arg), void *arg);
void idle_monitor_clear(struct idle_monitor *idle_monitor);

/* Starts counting the idle time from zero. */
void idle_monitor_restart(struct idle_monitor *idle_monitor);

#endif
