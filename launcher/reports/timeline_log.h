/* events.jsonl in the log folder, which rankctl timeline reads. */
#ifndef RANKRUN_LAUNCHER_REPORTS_TIMELINE_LOG_H
#define RANKRUN_LAUNCHER_REPORTS_TIMELINE_LOG_H

#include <jansson.h>

#include "launcher/common/node_context.h"

struct journal;

/* Returns NULL without --log-dir. The other calls accept that. */
struct journal *journal_open(const struct setup *setup, const char *log_folder);
void journal_close(struct journal *journal);

/* Takes over details, an object. Never waits for the disk. */
void journal_write(struct journal *journal, const char *event, int attempt,
                   json_t *details);

#endif
