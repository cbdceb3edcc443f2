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

void run_events_attempt_began(struct run_events *run_events,
                              const struct run_state *run);
void run_events_worker_failed(struct run_events *run_events,
                              const struct cause *failure);
void run_events_attempt_ended(struct run_events *run_events);
void run_events_stall(struct run_events *run_events,
                      const struct stall_event *event);

/* Records the verdict, writes the --report file and frees run_events. */
void run_events_finish(struct run_events *run_events,
                       const struct run_state *verdict);

#endif
