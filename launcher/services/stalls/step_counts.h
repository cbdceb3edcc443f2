/* The steps and own times of one launcher's workers. */
#ifndef RANKRUN_LAUNCHER_STALLS_STEP_COUNTS_H
#define RANKRUN_LAUNCHER_STALLS_STEP_COUNTS_H

#include <stdbool.h>
#include <stdint.h>

struct tally;

struct tally *tally_create(int workers);
void tally_destroy(struct tally *tally);

void tally_add_steps(struct tally *tally, int worker, int64_t steps,
                     int64_t now_ms);

/* "OWN WHOLE" in microseconds, for the worker's next window of steps. */
void tally_add_window(struct tally *tally, int worker, const char *text);

/* As in struct progress_report. The caller frees the texts. */
int64_t tally_step_us(const struct tally *tally);
char *tally_list_steps(const struct tally *tally);
char *tally_take_windows(struct tally *tally);

#endif
