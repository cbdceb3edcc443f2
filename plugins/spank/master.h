/* Asks Slurm for the NodeAddr at which a step meets. NULL if that fails. */
#ifndef SPANK_MASTER_H
#define SPANK_MASTER_H

#include <stdbool.h>
#include <stdint.h>

/* The launchers meet at the first node of the step's list. */
char *master_of_list(const char *node_list);

/* With of_first_task, that task's node: under -m arbitrary it is another. */
char *master_of_step(uint32_t job_id, uint32_t step_id, bool of_first_task);

#endif
