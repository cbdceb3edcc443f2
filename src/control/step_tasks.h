/*
 * A Slurm step that has neither a token nor MUNGE cannot tell who connects. So
 * its coordinator admits one launcher for each task, and gives each a secret.
 * Only the secret lets a launcher in again, here or after a failover. If an
 * intruder is quicker than a task, that task is refused and says so.
 */
#ifndef RANKRUN_CONTROL_STEP_TASKS_H
#define RANKRUN_CONTROL_STEP_TASKS_H

#include <stdbool.h>

#include "src/auth/handshake.h"

struct step_tasks {
    char **member_ids; /* by task; NULL for one that has not joined */
    int count;
};

/* The coordinator's own task counts as joined. */
void step_tasks_init(struct step_tasks *tasks,
                     const struct step_policy *policy);
void step_tasks_clear(struct step_tasks *tasks);

/*
 * Whether another launcher has joined as this task. The member's id is random
 * too, and lets it back in if its connection broke before the secret arrived.
 * member_id may be NULL.
 */
bool step_tasks_is_taken(const struct step_tasks *tasks, int task,
                         const char *member_id);
void step_tasks_assign(struct step_tasks *tasks, int task,
                       const char *member_id);

#endif
