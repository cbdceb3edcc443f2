/*
 * Ends a step in which one task cannot start, as for a file that its node
 * lacks. The other tasks would otherwise hold their nodes until --join-timeout.
 *
 * The task tells the coordinator, as an observer, since MUNGE admits the user's
 * observers also where a wrong token is the fault. The coordinator's launcher
 * then gives up, and refuses all who call, with the reason, until every task
 * has called. It does the same if it is itself the task that cannot start.
 */
#ifndef RANKRUN_LAUNCHER_SLURM_FAILED_START_H
#define RANKRUN_LAUNCHER_SLURM_FAILED_START_H

#include "src/config/plan.h"
#include "src/wire/message.h"

/* What the coordinator's launcher knows of such tasks. It starts zeroed. */
struct failed_tasks {
    struct strv nodes; /* the ids of their nodes, once each */
    struct strv gone;  /* ids of tasks that were told they may exit */
    char *reason;      /* set once the run cannot form without them */
};

/* Returns whether the run can still form. */
bool failed_tasks_add(struct failed_tasks *failed, const struct plan *plan,
                      const struct task_failure *failure);
void failed_tasks_clear(struct failed_tasks *failed);

enum failed_start {
    FAILED_BEFORE_DIALING, /* the others may not even have started yet */
    FAILED_BY_REFUSAL,
};

/*
 * These block for some seconds at most, and do nothing unless the run is a
 * whole step of several tasks. The first is for a task that cannot start, and
 * the second for a coordinator's launcher that has heard of one.
 */
void failed_start_report(const struct plan *plan, enum failed_start how);
void failed_start_refuse_all(const struct plan *plan,
                             const struct failed_tasks *failed);

#endif
