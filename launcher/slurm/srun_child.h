/*
 * Runs srun as a child, to exit with the run's verdict in place of srun's, and
 * to pass signals on to the step's launchers.
 */
#ifndef RANKRUN_LAUNCHER_SLURM_SRUN_CHILD_H
#define RANKRUN_LAUNCHER_SLURM_SRUN_CHILD_H

#include "src/config/plan.h"

struct event_base;

struct srun_call {
    struct event_base *base; /* whose other events are served meanwhile */
    struct strv argv, env;
    /* srun_child_run sets these. */
    int stop_signals;
    int last_stop_signal;
};

/*
 * Adds the step's token and our port to env. Returns the exit status, or -1 and
 * errno if srun cannot be run.
 */
int srun_child_run(const struct plan *plan, struct srun_call *call);

void srun_call_clear(struct srun_call *call);

#endif
