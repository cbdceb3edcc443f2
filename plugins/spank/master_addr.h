/* Asks Slurm about a step. Each function returns NULL if that fails. */
#ifndef RANKRUN_PLUGINS_SPANK_MASTER_ADDR_H
#define RANKRUN_PLUGINS_SPANK_MASTER_ADDR_H

#include <stdbool.h>
#include <stdint.h>

/* Returns the NodeAddr of the list's first node, where the launchers meet. */
char *master_addr_of_list(const char *node_list);

/*
 * The same for a step. With of_first_task it returns the address of task 0's
 * node, which under -m arbitrary need not be the first node.
 */
char *master_addr_of_step(uint32_t job_id, uint32_t step_id,
                          bool of_first_task);

/*
 * Returns the job's end time in seconds since the epoch, for a launcher that
 * cannot ask Slurm from its container. Returns NULL from Slurm 23.02 on, which
 * sets SLURM_JOB_END_TIME itself.
 */
char *end_time_of_job(uint32_t job_id);

#endif
