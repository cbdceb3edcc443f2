#include "launcher/slurm/task_process.h"

#include <limits.h>
#include <signal.h>
#include <unistd.h>

#include "launcher/workers/descendants.h"
#include "util/log.h"
#include "util/parse.h"
#include "util/text.h"

/* SLURM_STEP_ID in salloc's shell, under LaunchParameters=use_interactive_step.
 */
#define INTERACTIVE_STEP_ID "4294967290"

/* Fails where the variable is inherited from elsewhere, or the process hidden.
 */
static bool find_task(const struct plan *plan, struct process *task)
{
    int task_pid;

    if (!plan->slurm.id ||
        !parse_int(env_get(plan->around->env, "SLURM_TASK_PID"), 2, INT_MAX,
                   &task_pid))
        return false;
    for (pid_t pid = getpid(); process_read(pid, task); pid = task->parent)
        if (pid == task_pid)
            return true;
    return false;
}

static bool is_batch_step(const struct plan *plan)
{
    return !plan->slurm.in_step && plan->slurm.node_name &&
           !text_equal(env_get(plan->around->env, "SLURM_STEP_ID"),
                       INTERACTIVE_STEP_ID);
}

bool runs_in_batch_script(const struct plan *plan)
{
    struct process task;

    return is_batch_step(plan) && find_task(plan, &task);
}

void warn_if_task_dies_of_term(const struct plan *plan)
{
    struct process task;

    if (plan->slurm.task_id != 0 ||
        !(plan->slurm.in_step || is_batch_step(plan)) ||
        !find_task(plan, &task) || task.pid == getpid() ||
        ((task.caught | task.ignored) >> (SIGTERM - 1) & 1))
        return;
    log_warning("at scancel, preemption or the time limit, the workers may get "
                "no time to save: Slurm's TERM ends %s, which started rankrun, "
                "and Slurm then kills the rest; write `exec rankrun` there",
                plan->slurm.in_step ? task.name : "the batch script");
}
