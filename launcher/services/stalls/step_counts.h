/*
 * Counts the steps of one launcher's workers, and keeps their step times in
 * windows. A window is a run of steps that is the same on every rank.
 */
#ifndef RANKRUN_LAUNCHER_STALLS_STEP_COUNTS_H
#define RANKRUN_LAUNCHER_STALLS_STEP_COUNTS_H

#include "src/wire/stall_message.h"

struct step_counts;

struct step_counts *step_counts_create(int workers);
void step_counts_destroy(struct step_counts *counts);

void step_counts_add(struct step_counts *counts, int worker, int64_t steps,
                     int64_t now_ms);

/*
 * Adds the worker's next window. The text is "OWN WHOLE" in microseconds: a
 * step's time without the waits for other ranks, and with them.
 */
void step_counts_add_window(struct step_counts *counts, int worker,
                            const char *text);

/* Returns the steps of the worker that has made the most. */
int64_t step_counts_most(const struct step_counts *counts);

/* These return the fields of a progress_report. */
int64_t step_counts_step_us(const struct step_counts *counts);
struct int64_list step_counts_totals(const struct step_counts *counts);

/*
 * Returns the new windows that every worker has filled. They are valid until
 * the next call.
 */
struct step_window_list step_counts_pop_windows(struct step_counts *counts);

#endif
