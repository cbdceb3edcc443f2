/* The --report file. */
#ifndef RANKRUN_LAUNCHER_REPORTS_REPORT_H
#define RANKRUN_LAUNCHER_REPORTS_REPORT_H

#include "src/config/plan.h"
#include "src/timeline/time_split.h"
#include "src/wire/message.h"

json_t *report_describe_cause(const struct cause *cause);

/*
 * Adds made_alone or left_run to a report or an event, if the verdict is only
 * this launcher's and not the whole run's.
 */
void report_mark_local_verdict(json_t *object, const struct run_state *verdict);

/* Returns what the --report file holds now, or NULL. */
json_t *report_read(const struct plan *plan);

/*
 * findings holds the report's fields that the other arguments lack. at_start is
 * what report_read gave as this launcher began, and so is of an earlier run.
 */
void report_write(const struct plan *plan, const struct run_state *verdict,
                  const struct launcher_log *log,
                  const struct time_split *split, json_t *findings,
                  const json_t *at_start);

#endif
