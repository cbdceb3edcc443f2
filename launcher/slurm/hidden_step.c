/*
 * Under "srun apptainer exec --cleanenv IMAGE rankrun", no launcher sees a
 * SLURM_* variable, and each would train alone and write the same files. The
 * variables cannot be recovered: the container's user namespace may not read
 * the environment of a process outside, and ch-run leaves no such process. Nor
 * does anything tell how many tasks the step has. So we can only refuse.
 */
#include "launcher/slurm/hidden_step.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/util/file.h"
#include "src/util/log.h"
#include "src/util/proc.h"
#include "src/util/str.h"

#define CGROUP_MAX_BYTES 65536
#define MAX_ANCESTORS 64

enum step_kind {
    STEP_NONE, /* or one that concerns nobody here, such as salloc's shell */
    STEP_BATCH,
    STEP_SRUN,
};

/* The runtimes set these even in an environment that they have emptied. */
bool runs_in_container(char *const *env)
{
    return env_get(env, "APPTAINER_CONTAINER") ||
           env_get(env, "SINGULARITY_CONTAINER") || env_get(env, "CH_RUNNING");
}

static bool user_chose_nodes(const struct plan *plan)
{
    return plan_on(plan, OPT_STANDALONE) || plan_given(plan, OPT_NNODES) ||
           plan_given(plan, OPT_RDZV_ENDPOINT) ||
           plan_given(plan, OPT_MASTER_ADDR);
}

/*
 * A task has a terminal only under srun --pty, where a person types commands.
 */
static bool has_terminal(void)
{
    int fd = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

/* Steps that are not srun's have names, or high ids. */
static enum step_kind kind_of_step(const char *step)
{
    if (str_skip_prefix(step, "batch"))
        return STEP_BATCH;
    return isdigit((unsigned char)*step) &&
                   strtoull(step, NULL, 10) <= LAST_REAL_STEP_ID
               ? STEP_SRUN
               : STEP_NONE;
}

/*
 * With cgroup v1 the path is /slurm/uid_U/job_J/step_S. With v2 it is
 * .../slurmstepd.scope/job_J/step_S/..., and newer releases name the job's
 * folder differently.
 */
static enum step_kind step_by_cgroup(void)
{
    char *lines = file_read("/proc/self/cgroup", CGROUP_MAX_BYTES, NULL);
    enum step_kind found = STEP_NONE;

    for (char *rest = lines; rest && found == STEP_NONE;) {
        const char *slurm = strstr(strsep(&rest, "\n"), "slurm");
        const char *step = slurm ? strstr(slurm, "/step_") : NULL;

        if (step)
            found = kind_of_step(step + strlen("/step_"));
    }
    free(lines);
    return found;
}

/* For sites without cgroups. A step's daemon is "slurmstepd: [JOB.STEP]". */
static enum step_kind step_by_ancestor(void)
{
    struct proc ancestor = {.parent = getppid()};

    for (int i = 0; i < MAX_ANCESTORS && proc_read(ancestor.parent, &ancestor);
         i++) {
        char *title = proc_read_file(ancestor.pid, "cmdline");
        const char *dot = title && str_skip_prefix(title, "slurmstepd: [")
                              ? strchr(title, '.')
                              : NULL;
        bool is_daemon = dot != NULL;
        enum step_kind found = dot ? kind_of_step(dot + 1) : STEP_NONE;

        free(title);
        if (is_daemon)
            return found;
    }
    return STEP_NONE;
}

int hidden_step_check(const struct plan *plan, struct error *error)
{
    if (plan->action != ACTION_LAUNCH || plan->slurm.id || plan->nested ||
        plan->as_torchrun || !runs_in_container(plan->process->env) ||
        user_chose_nodes(plan) || has_terminal())
        return 0;

    enum step_kind step = step_by_cgroup();
    if (step == STEP_NONE)
        step = step_by_ancestor();
    if (step == STEP_BATCH)
        log_warning(
            "a batch script started this container, but SLURM_JOB_ID is not "
            "set in it, so the run uses only %s and may get no time to save; "
            "start rankrun outside, as in srun rankrun --no-python apptainer "
            "exec ...",
            plan->process->hostname);
    if (step != STEP_SRUN)
        return 0;
    return error_set(
        error,
        "srun started this container on %s, but SLURM_JOB_ID is not set in it, "
        "so each task would train alone; pass the SLURM_* variables in (leave "
        "out --cleanenv, --containall or --unset-env), or start rankrun "
        "outside, as in srun rankrun --no-python apptainer exec ...; give "
        "--standalone if each task is meant to have its own run",
        plan->process->hostname);
}
