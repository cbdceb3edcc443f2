/*
 * Moves a launcher that a batch script has started into a step of its own, on
 * the same node. Slurm sends TERM to the script's shell, which dies of it, and
 * then kills the shell's children at once. Only the task of a step gets TERM
 * and time to save, also at the start of a preemption's GraceTime.
 *
 * The step changes nothing else: its task takes over the variables,
 * descriptors, CPUs and limits of the rankrun that the script started.
 */
#ifndef RANKRUN_LAUNCHER_SLURM_BATCH_STEP_H
#define RANKRUN_LAUNCHER_SLURM_BATCH_STEP_H

#include "src/config/plan.h"

#define NO_BATCH_STEP (-1)

/*
 * Returns the run's exit code. NO_BATCH_STEP means that nothing has been
 * started, as there is no batch script or the step cannot be had.
 */
int batch_step_run(const struct plan *plan);

enum batch_step_role {
    BATCH_STEP_NONE,     /* this process is not such a task */
    BATCH_STEP_ENTERED,  /* it is, and environ is now the script's */
    BATCH_STEP_DECLINED, /* it must exit 0, and leave the run to its parent */
};

/* Call this before anything reads the environment. */
enum batch_step_role batch_step_enter(void);

#endif
