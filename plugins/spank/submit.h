/* The plugin's work in srun, sbatch and salloc. A failure starts nothing. */
#ifndef RANKRUN_PLUGINS_SPANK_SUBMIT_H
#define RANKRUN_PLUGINS_SPANK_SUBMIT_H

#include "plugins/spank/context.h"

/* Refuses a bad value or a bad plugstack.conf. */
hook_f submit_check;

/* In srun, before there is a job: checks, and makes the token. */
hook_f submit_prepare_step;

/* In srun, once the step has its nodes: passes on the address. */
hook_f submit_launch_step;

#endif
