#include "launcher/slurm/task_process.h"

#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "launcher/slurm/hidden_step.h"
#include "src/util/log.h"
#include "src/util/parse.h"
#include "src/util/proc.h"
#include "src/util/str.h"

/*
 * This is SLURM_STEP_ID in salloc's shell, under
 * LaunchParameters=use_interactive_step.
 */
#define INTERACTIVE_STEP_ID 0xfffffffaU
#define BATCH_SCRIPT_NAME "slurm_script"
#define REREAD_MAX_MS 500

/*
 * Returns SLURM_TASK_PID if that is this process or one of its ancestors, and
 * else 0. It is neither if the variable is inherited from another job, or if a
 * container hides the process.
 */
static pid_t find_task(const struct plan *plan)
{
    struct proc process;
    int task_pid;

    if (!plan->slurm.id ||
        !parse_int(env_get(plan->process->env, "SLURM_TASK_PID"), 2, INT_MAX,
                   &task_pid))
        return 0;
    for (pid_t pid = getpid(); proc_read(pid, &process); pid = process.parent)
        if (pid == task_pid)
            return pid;
    return 0;
}

static bool is_batch_step(const struct plan *plan)
{
    const char *step = env_get(plan->process->env, "SLURM_STEP_ID");

    /* Slurm 22.05 writes that id as 4294967290, and 26.05 as -6. */
    return !plan->slurm.in_step && plan->slurm.node_name &&
           (!step || (uint32_t)strtoll(step, NULL, 10) != INTERACTIVE_STEP_ID);
}

bool runs_in_batch_script(const struct plan *plan)
{
    return is_batch_step(plan) && find_task(plan) != 0;
}

/*
 * bash blocks TERM while it forks a command. On a busy node it may not have run
 * since then, and would seem safe from the signal. So while a process blocks
 * TERM and is not asleep, we read its state again, for a limited time.
 */
static bool dies_of_term(struct proc *process)
{
    for (int waited_ms = 0;
         process->state != 'S' && waited_ms < REREAD_MAX_MS &&
         process->ignored >> (SIGTERM - 1) & 1;
         waited_ms++) {
        usleep(1000);
        if (!proc_read(process->pid, process))
            return false;
    }
    return proc_takes_default_action(process, SIGTERM);
}

/*
 * Checks each process from our parent up to the task. We assume that one which
 * handles TERM passes it on, as Apptainer does, so a shell that it has started
 * would still die of the signal. A container with its own PID namespace hides
 * the task, and there we check every ancestor that we can see.
 */
static bool find_wrapper_that_dies(const struct plan *plan,
                                   struct proc *wrapper)
{
    pid_t task = find_task(plan);

    if (task == getpid() || (!task && !runs_in_container(plan->process->env)))
        return false;
    for (pid_t pid = getppid(); proc_read(pid, wrapper);
         pid = wrapper->parent) {
        if (dies_of_term(wrapper))
            return true;
        if (pid == task)
            break;
    }
    return false;
}

void warn_if_task_dies_of_term(const struct plan *plan)
{
    struct proc wrapper;

    /* A person at a terminal stops the run with Ctrl-C. */
    if (!plan->slurm.id || plan->slurm.task_id != 0 || isatty(STDIN_FILENO) ||
        !(plan->slurm.in_step || is_batch_step(plan)) ||
        !find_wrapper_that_dies(plan, &wrapper))
        return;
    log_warning(
        "at scancel, preemption or the time limit, the workers may get no "
        "time to save: Slurm's TERM ends %s, and Slurm then kills the "
        "rest; there, put `exec` in front of the command that starts rankrun",
        streq(wrapper.name, BATCH_SCRIPT_NAME) ? "the batch script"
                                               : wrapper.name);
}
