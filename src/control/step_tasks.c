#include "src/control/step_tasks.h"

#include <stdlib.h>

#include "src/util/str.h"
#include "src/util/xalloc.h"

void step_tasks_init(struct step_tasks *tasks, const struct step_policy *policy)
{
    tasks->count = policy->tasks;
    tasks->member_ids = xcalloc(policy->tasks + 1, sizeof(char *));
    /* Our own member needs no handshake. The secret is an id that none has. */
    if (policy->own_task < policy->tasks)
        step_tasks_assign(tasks, policy->own_task, policy->secret);
}

void step_tasks_clear(struct step_tasks *tasks)
{
    for (int task = 0; task < tasks->count; task++)
        free(tasks->member_ids[task]);
    free(tasks->member_ids);
}

bool step_tasks_is_taken(const struct step_tasks *tasks, int task,
                         const char *member_id)
{
    return tasks->member_ids[task] &&
           !streq(tasks->member_ids[task], member_id);
}

void step_tasks_assign(struct step_tasks *tasks, int task,
                       const char *member_id)
{
    free(tasks->member_ids[task]);
    tasks->member_ids[task] = xstrdup(member_id);
}
