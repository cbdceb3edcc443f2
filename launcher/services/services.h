/*
 * Runs all services of one attempt. Each function calls the matching hook of
 * every service that has one. service.h describes the hooks.
 */
#ifndef RANKRUN_LAUNCHER_SERVICES_H
#define RANKRUN_LAUNCHER_SERVICES_H

#include "launcher/services/service.h"

struct services;

int services_check(const struct plan *plan, struct error *error);

/* The caller frees join->job_options.items. */
void services_describe_job(const struct plan *plan, struct join *join);

struct services *services_create(struct event_base *base,
                                 const struct node_context *node,
                                 const struct run_state *run,
                                 struct service_links links);
void services_destroy(struct services *services);

bool services_delay_start(const struct services *services);
struct strv services_argument_values(const struct services *services);
bool services_delay_close(struct services *services);
void services_amend_worker(struct services *services, int worker,
                           struct spawn *spawn);
void services_workers_started(struct services *services);
void services_worker_started(struct services *services, int worker, pid_t pid);
void services_stopping(struct services *services);
void services_checkpoint_signal(struct services *services);
void services_worker_exited(struct services *services, int worker, int status);
/*
 * Reports at once what service_fail has queued for the event loop. Call it, but
 * never from a hook, before reporting anything that happened later.
 */
void services_report_failures(struct services *services);

void services_receive(struct services *services, const struct message *message);
void services_disconnected(struct services *services);

#endif
