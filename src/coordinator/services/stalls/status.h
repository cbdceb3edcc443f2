/* What the watch on stalls adds to a run's status. */
#ifndef RANKRUN_COORDINATOR_STALLS_STATUS_H
#define RANKRUN_COORDINATOR_STALLS_STATUS_H

#include "src/coordinator/status.h"

void figures_fill_run(const struct run *run, struct run_status *status,
                      int64_t now_ms);

/* Returns the text that status->ranks borrows, or NULL. */
char *figures_fill_member(const struct run *run, const struct seat *seat,
                          struct member_status *status);

/* Begins a round of stacks, unless a recent enough one is on or done. */
void figures_seek_stacks(struct run *run, int64_t max_age_ms, int64_t now_ms);

/* Adds to the status, and returns whether groups are to follow it. */
bool figures_fill_stacks(const struct run *run, struct run_status *status,
                         const struct status_request *request);
void figures_send_stacks(const struct run *run,
                         const struct status_request *request);

#endif
