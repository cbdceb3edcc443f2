#include "launcher/slurm/srun.h"

#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "launcher/common/command.h"
#include "launcher/slurm/check_no_kill.h"
#include "launcher/slurm/srun_child.h"
#include "src/slurm/lookup.h"
#include "src/util/exit_codes.h"
#include "src/util/log.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

void srun_add_launcher(struct strv *argv, const struct plan *plan)
{
    strv_take(argv, command_own_program(plan));
    strv_extend(argv, plan->process->argv + 1);
}

/* Slurm hands sbatch's options to srun in variables, which vary by release. */
static bool binds_gpus_per_task(char *const *env)
{
    const char *per_task = env_get(env, "SLURM_TRES_PER_TASK");
    const char *binding = env_get(env, "SLURM_GPU_BIND");

    if (!binding)
        binding = env_get(env, "SLURM_TRES_BIND");
    /* Any other binding is the user's own choice. */
    if (binding && !strstr(binding, "per_task") && !strstr(binding, "single"))
        return false;
    return env_get(env, "SLURM_GPUS_PER_TASK") ||
           env_get(env, "SLURM_NTASKS_PER_GPU") ||
           (per_task && strstr(per_task, "gpu"));
}

/* The step takes the job's own layout of tasks, as a plain srun does. */
struct strv srun_command(const struct plan *plan)
{
    char *const *env = plan->process->env;
    const char *cpus = env_get(env, "SLURM_CPUS_PER_TASK");
    struct strv argv = {0};

    strv_split(&argv, "srun --export=ALL", " ");
    /* The last two undo a site's KillOnBadExit and WaitTime. */
    if (plan_outlasts_lost_node(plan))
        strv_split(&argv, "--no-kill --kill-on-bad-exit=0 --wait=0", " ");
    if (plan->slurm.het_groups > 1)
        strv_pushf(&argv, "--het-group=0-%d", plan->slurm.het_groups - 1);
    else if (cpus && *cpus && !env_get(env, "SRUN_CPUS_PER_TASK"))
        /* In 22.05 and 23.02, srun does not take this over from sbatch. */
        strv_pushf(&argv, "--cpus-per-task=%s", cpus);
    /*
     * NCCL fails where a rank cannot open the GPUs of its node's other ranks.
     */
    if (binds_gpus_per_task(env))
        strv_push(&argv, "--gpu-bind=none");
    srun_add_launcher(&argv, plan);
    return argv;
}

static struct strv step_env(const struct plan *plan)
{
    const struct strv *nodes = &plan->slurm.node_names;
    char *address = nodes->count ? slurm_node_address(nodes->items[0]) : NULL;
    struct strv env = {0};

    strv_extend(&env, plan->process->env);
    env_set(&env, STEP_ADDRESS_VARIABLE, "%s", address ? address : "");
    env_set(&env, SRUN_CALLED_VARIABLE, "%s", plan->slurm.id);
    free(address);
    return env;
}

int srun_run(const struct plan *plan)
{
    const char *config = plan_text(plan, OPT_CONFIG);
    struct stat status_of_config;

    /* We have emptied the pipe, so the nodes would run without its settings. */
    if (config && stat(config, &status_of_config) == 0 &&
        S_ISFIFO(status_of_config.st_mode)) {
        log_error("the config %s is a pipe, but each node of job %s must read "
                  "it again; write it to a file that the nodes share",
                  config, plan->slurm.id);
        return EXIT_USAGE;
    }
    if (streq(env_get(plan->process->env, SRUN_CALLED_VARIABLE),
              plan->slurm.id)) {
        log_error("srun started this launcher, but its SLURM_* variables show "
                  "no step; see whether a task prolog changes them");
        return EXIT_NO_RUN;
    }

    struct srun_call call = {xcheck(event_base_new()), srun_command(plan),
                             .env = step_env(plan)};
    log_debug("running on the nodes of job %s through srun", plan->slurm.id);
    if (plan_tolerates_node_loss(plan))
        check_no_kill_and_warn(plan);

    int status = srun_child_run(plan, &call);
    if (status < 0) {
        status = command_failure_code(errno);
        log_error(
            "cannot run srun to reach the nodes of job %s: %m; start rankrun "
            "under srun yourself, or give --standalone for this host alone",
            plan->slurm.id);
    }
    srun_call_clear(&call);
    return status;
}
