/* What the watch on stalls adds to a run's status. */
#ifndef RANKRUN_COORDINATOR_STALLS_STATUS_H
#define RANKRUN_COORDINATOR_STALLS_STATUS_H

#include "src/coordinator/status.h"

void stalls_fill_run_status(const struct coordinator *coord,
                            struct run_status *status, int64_t now_ms);

/* Returns the array that status->ranks borrows, or NULL. */
void *stalls_fill_member_status(const struct coordinator *coord,
                                const struct member_record *member,
                                struct member_status *status);

/* Begins a round of stacks, unless a recent enough one is on or done. */
void stalls_request_stacks(struct coordinator *coord, int64_t max_age_ms,
                           int64_t now_ms);

/* Adds to the status, and returns whether groups are to follow it. */
bool stalls_fill_stack_status(const struct coordinator *coord,
                              struct run_status *status,
                              const struct status_request *request);
void stalls_send_stacks(const struct coordinator *coord,
                        const struct status_request *request);

#endif
