/* What happens to the run, for the user, the journal and the report. */
#ifndef RANKRUN_LAUNCHER_REPORTS_RUN_EVENTS_H
#define RANKRUN_LAUNCHER_REPORTS_RUN_EVENTS_H

#include <jansson.h>

#include "launcher/common/node_context.h"
#include "src/wire/message.h"

struct chronicle;

struct chronicle *chronicle_create(const struct setup *setup,
                                   const char *log_folder);

void chronicle_attempt_began(struct chronicle *chronicle,
                             const struct order *order);
void chronicle_worker_failed(struct chronicle *chronicle,
                             const struct cause *failure);
void chronicle_attempt_ended(struct chronicle *chronicle);
void chronicle_stall(struct chronicle *chronicle,
                     const struct stall_news *news);

/* Also writes the report, and destroys the chronicle. */
void chronicle_finish(struct chronicle *chronicle, const struct order *verdict);

#endif
