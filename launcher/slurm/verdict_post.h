/*
 * Carries the verdict from a step's launchers to the rankrun that called srun,
 * whose own exit code says little once a node has been lost.
 */
#ifndef LAUNCHER_VERDICT_POST_H
#define LAUNCHER_VERDICT_POST_H

#include "config/plan.h"
#include "wire/message.h"

/* The mailbox's port on srun's host. */
#define MAILBOX_PORT_VARIABLE "SLURM_RANKRUN_MAILBOX"
#define NO_VERDICT (-1)

struct event_base;
struct mailbox;

/* Blocks for a few seconds at most. Does nothing if the step has no mailbox. */
void verdict_post(const struct plan *plan, const struct order *verdict);

/*
 * Takes only what is signed with the step's token. Once the run is known to be
 * over, it calls ended at each verdict. Fails with errno.
 */
struct mailbox *mailbox_open(struct event_base *base, const char *token,
                             void (*ended)(void *arg), void *arg);
void mailbox_close(struct mailbox *mailbox);

int mailbox_port(const struct mailbox *mailbox);

/* The run's exit code, or NO_VERDICT. */
int mailbox_exit_code(const struct mailbox *mailbox);

#endif
