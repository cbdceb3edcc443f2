/*
 * Passes each event of the run on to the console, the timeline log and the
 * --report file.
 */
#ifndef RANKRUN_LAUNCHER_REPORTS_RUN_EVENTS_H
#define RANKRUN_LAUNCHER_REPORTS_RUN_EVENTS_H

#include <jansson.h>

#include "launcher/common/node_context.h"
#include "src/wire/message.h"

struct run_events;

struct run_events *run_events_create(const struct node_context *node,
                                     const char *log_folder);

/* Takes each run_state as it comes from the coordinator. */
void run_events_follow(struct run_events *run_events,
                       const struct message *message, enum auth_method method);

/* These are about this launcher's own workers. */
void run_events_attempt_began(struct run_events *run_events,
                              const struct run_state *run);
void run_events_worker_failed(struct run_events *run_events,
                              const struct cause *failure);
void run_events_stepped(struct run_events *run_events, int64_t steps);
void run_events_attempt_ended(struct run_events *run_events);

void run_events_stall(struct run_events *run_events,
                      const struct stall_event *event);

/* The list is the coordinator's last, and replaces the one before it. */
void run_events_set_bad_nodes(struct run_events *run_events,
                              const struct bad_node_list *list);
const struct bad_node_list *
run_events_bad_nodes(const struct run_events *run_events);

/*
 * Prints and records the verdict. Do this at once, since Slurm may kill this
 * task as soon as another has exited.
 */
void run_events_verdict(struct run_events *run_events,
                        const struct run_state *verdict);

/* Writes the syslog, the --report file and the last events. This blocks. */
void run_events_finish(struct run_events *run_events,
                       const struct run_state *verdict);

/* Writes the report again, if a requeue has since excluded any nodes. */
void run_events_nodes_excluded(struct run_events *run_events,
                               const struct run_state *verdict,
                               const struct strv *nodes);

void run_events_destroy(struct run_events *run_events);

#endif
