#include "launcher/common/shared_output.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/util/parse.h"
#include "src/util/proc.h"
#include "src/util/xalloc.h"

bool output_may_be_shared(const struct plan *plan)
{
    return plan->action == ACTION_LAUNCH && plan->slurm.in_step &&
           plan->slurm.tasks > 1 && plan->rdzv_mode != RDZV_MODE_ALONE &&
           !plan_on(plan, OPT_DRY_RUN);
}

/* Returns 1 if that descriptor is this file, 0 if not, and -1 if unknown. */
static int has_open(const char *pid, int fd, const struct stat *file)
{
    char *path = xasprintf("/proc/%s/fd/%d", pid, fd);
    struct stat other;
    int result = stat(path, &other) < 0 ? -1
                                        : other.st_dev == file->st_dev &&
                                              other.st_ino == file->st_ino;

    free(path);
    return result;
}

/* This is the case after a wrapper's `exec 2> >(tee FILE)`. */
static bool is_read_by_child(int task, const struct stat *pipe)
{
    char *name = xasprintf("task/%d/children", task);
    char *text = proc_read_file(task, name);
    struct strv children = {0};
    bool is_read = false;

    strv_split(&children, text ? text : "", " \n");
    for (size_t i = 0; i < children.count; i++)
        is_read |= has_open(children.items[i], STDIN_FILENO, pipe) == 1;
    strv_clear(&children);
    free(text);
    free(name);
    return is_read;
}

/*
 * Slurm gives a task a pipe or a terminal if srun is to get its output, and the
 * file itself for a name such as log.%t. A container may hide the task's
 * process, and we then take the pipe for Slurm's.
 */
static bool leads_to_srun(const struct plan *plan, const struct stat *own)
{
    const char *pid = env_get(plan->process->env, "SLURM_TASK_PID");
    int task;

    if (!S_ISFIFO(own->st_mode) && !isatty(STDERR_FILENO))
        return false;
    if (!parse_int(pid, 1, INT_MAX, &task))
        return true;
    return (has_open(pid, STDERR_FILENO, own) != 0 ||
            has_open(pid, STDOUT_FILENO, own) != 0) &&
           !(S_ISFIFO(own->st_mode) && is_read_by_child(task, own));
}

char *output_identify(const struct plan *plan)
{
    struct stat own;

    if (!output_may_be_shared(plan) || fstat(STDERR_FILENO, &own) < 0)
        return NULL;
    if (leads_to_srun(plan, &own))
        return slurm_job_label(&plan->slurm);
    return xasprintf("%s %lx:%lx", plan->process->hostname,
                     (unsigned long)own.st_dev, (unsigned long)own.st_ino);
}
