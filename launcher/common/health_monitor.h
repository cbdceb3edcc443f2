/*
 * Decides when this launcher checks its node, and passes the results on. It is
 * no service, because a service lives only for an attempt. A node is checked
 * between attempts, and a spare has none.
 */
#ifndef RANKRUN_LAUNCHER_COMMON_HEALTH_MONITOR_H
#define RANKRUN_LAUNCHER_COMMON_HEALTH_MONITOR_H

#include "src/config/plan.h"
#include "src/wire/message.h"

struct event_base;
struct health_monitor;

struct health_handlers {
    void (*checked)(const struct node_health *health, void *arg);
    /* health_monitor_delays_start may have become false. */
    void (*ready)(void *arg);
    void *arg;
};

void health_describe_checks(const struct plan *plan, struct join *join);

/* Returns NULL if there is nothing to check. The other calls accept that. */
struct health_monitor *health_monitor_create(struct event_base *base,
                                             const struct plan *plan,
                                             struct health_handlers handlers);
void health_monitor_destroy(struct health_monitor *monitor);

/* Takes each run_state as it comes from the coordinator. */
void health_monitor_follow(struct health_monitor *monitor,
                           const struct run_state *run);

/* A round that the coordinator asks for waits until the workers are gone. */
void health_monitor_attempt_began(struct health_monitor *monitor);
void health_monitor_attempt_closed(struct health_monitor *monitor);

/* Whether new workers should wait, as the last ones still hold GPU memory. */
bool health_monitor_delays_start(const struct health_monitor *monitor);

#endif
