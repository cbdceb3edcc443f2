/*
 * Writes events.jsonl in the log folder, which rankctl reads. A thread
 * does the writing, and a line is dropped if that thread is too far behind.
 */
#ifndef RANKRUN_LAUNCHER_REPORTS_TIMELINE_LOG_H
#define RANKRUN_LAUNCHER_REPORTS_TIMELINE_LOG_H

#include <jansson.h>

#include "launcher/common/node_context.h"

struct timeline_log;

/* Returns NULL without --log-dir. The other calls accept that. */
struct timeline_log *timeline_log_open(const struct node_context *node,
                                       const char *log_folder);
void timeline_log_close(struct timeline_log *timeline);

/* details is an object. It never waits for the disk. */
void timeline_log_write(struct timeline_log *timeline, const char *event,
                        int attempt, json_t *details);

#endif
