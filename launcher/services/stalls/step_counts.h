/* The steps and own times of one launcher's workers. */
#ifndef RANKRUN_LAUNCHER_STALLS_STEP_COUNTS_H
#define RANKRUN_LAUNCHER_STALLS_STEP_COUNTS_H

#include "src/wire/stall_message.h"

struct tally;

struct tally *tally_create(int workers);
void tally_destroy(struct tally *tally);

void tally_add_steps(struct tally *tally, int worker, int64_t steps,
                     int64_t now_ms);

/* "OWN WHOLE" in microseconds, for the worker's next window of steps. */
void tally_add_window(struct tally *tally, int worker, const char *text);

/* These return the fields of a progress_report. */
int64_t tally_step_us(const struct tally *tally);
struct int64_list tally_steps(const struct tally *tally);

/* The windows that every worker has filled. They last until the next call. */
struct step_window_list tally_take_windows(struct tally *tally);

#endif
