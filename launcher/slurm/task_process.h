/*
 * The process that Slurm itself started, which is a task or the batch shell.
 * Under proctrack/cgroup only that process gets Slurm's TERM, and once it has
 * died Slurm kills all that it started, with no grace.
 */
#ifndef RANKRUN_LAUNCHER_SLURM_TASK_PROCESS_H
#define RANKRUN_LAUNCHER_SLURM_TASK_PROCESS_H

#include "src/config/plan.h"

/* Whether this launcher is a batch script's shell, or descends from it. */
bool runs_in_batch_script(const struct plan *plan);

/*
 * Warns, with the cure, if that process or one between it and us would die of
 * TERM.
 */
void warn_if_task_dies_of_term(const struct plan *plan);

#endif
