/* What the plugin asks Slurm about a step. Each gives NULL if that fails. */
#ifndef RANKRUN_PLUGINS_SPANK_MASTER_ADDR_H
#define RANKRUN_PLUGINS_SPANK_MASTER_ADDR_H

#include <stdbool.h>
#include <stdint.h>

/* The NodeAddr at which the launchers meet: the first of the step's list. */
char *master_addr_of_list(const char *node_list);

/* With of_first_task, that task's node: under -m arbitrary it is another. */
char *master_addr_of_step(uint32_t job_id, uint32_t step_id,
                          bool of_first_task);

/*
 * The job's time limit in seconds since the epoch, for a launcher that cannot
 * ask from its container. NULL from 23.02, which sets SLURM_JOB_END_TIME
 * itself.
 */
char *end_time_of_job(uint32_t job_id);

#endif
