/* Runs srun as a child, to exit with the run's verdict in place of srun's. */
#ifndef LAUNCHER_SRUN_WATCH_H
#define LAUNCHER_SRUN_WATCH_H

#include "config/plan.h"

/*
 * env holds the step's token, and gains the mailbox's port. Returns the exit
 * status, or -1 and errno if srun cannot be run.
 */
int srun_watch(const struct plan *plan, const struct strv *argv,
               struct strv *env);

#endif
