/*
 * The plugin's work in srun, sbatch and salloc. If a hook fails, no task
 * starts.
 */
#ifndef RANKRUN_PLUGINS_SPANK_SUBMIT_H
#define RANKRUN_PLUGINS_SPANK_SUBMIT_H

#include "plugins/spank/context.h"

/* Refuses a bad value or a bad plugstack.conf. */
hook_f submit_check;

/* Runs in srun before there is a job: checks, and makes the step's token. */
hook_f submit_prepare_step;

/*
 * Runs in srun once the step has its nodes, and exports the address at which
 * its tasks meet.
 */
hook_f submit_launch_step;

#endif
