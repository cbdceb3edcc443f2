#include "launcher/slurm/srun.h"

#include <errno.h>
#include <stdlib.h>

#include "launcher/slurm/no_kill.h"
#include "launcher/slurm/srun_watch.h"
#include "launcher/slurm/verdict_post.h"
#include "launcher/workers/command.h"
#include "slurm/helper.h"
#include "util/exit_codes.h"
#include "util/log.h"
#include "util/random.h"
#include "util/text.h"

/* The step takes the job's own layout of tasks, as a plain srun does. */
struct strv srun_command(const struct plan *plan)
{
    char *const *env = plan->around->env;
    const char *cpus = env_get(env, "SLURM_CPUS_PER_TASK");
    char *own = realpath("/proc/self/exe", NULL);
    struct strv argv = {0};

    strv_split(&argv, "srun --export=ALL", " ");
    /* The last two undo a site's KillOnBadExit and WaitTime. */
    if (plan_is_flexible(plan))
        strv_split(&argv, "--no-kill --kill-on-bad-exit=0 --wait=0", " ");
    if (plan->slurm.het_groups > 1)
        strv_pushf(&argv, "--het-group=0-%d", plan->slurm.het_groups - 1);
    else if (cpus && *cpus && !env_get(env, "SRUN_CPUS_PER_TASK"))
        /* In 22.05 and 23.02, srun does not take this over from sbatch. */
        strv_pushf(&argv, "--cpus-per-task=%s", cpus);
    strv_push(&argv, own ? own : plan->around->argv[0]);
    strv_extend(&argv, plan->around->argv + 1);
    free(own);
    return argv;
}

static struct strv step_env(const struct plan *plan)
{
    const struct strv *nodes = &plan->slurm.node_names;
    char *address = nodes->count ? slurm_node_address(nodes->items[0]) : NULL;
    char token[STEP_TOKEN_SIZE];
    struct strv env = {0};

    strv_extend(&env, plan->around->env);
    random_hex(token, sizeof(token));
    env_set(&env, STEP_TOKEN_VARIABLE, "%s", token);
    env_set(&env, STEP_ADDRESS_VARIABLE, "%s", address ? address : "");
    env_set(&env, SRUN_CALLED_VARIABLE, "%s", plan->slurm.id);
    env_unset(&env, MAILBOX_PORT_VARIABLE);
    free(address);
    return env;
}

/* Returns the exit status, or -1 and errno if srun cannot be run. */
static int call_srun(const struct plan *plan, const struct strv *argv,
                     struct strv *env)
{
    if (plan_is_flexible(plan)) {
        no_kill_warn_if_missing(plan);
        return srun_watch(plan, argv, env);
    }
    log_flush(LOG_EXIT_PATIENCE_MS);
    errno = command_exec(argv, env);
    return -1;
}

int srun_exec(const struct plan *plan)
{
    if (text_equal(env_get(plan->around->env, SRUN_CALLED_VARIABLE),
                   plan->slurm.id)) {
        log_error("srun started this launcher, but its SLURM_* variables show "
                  "no step; see whether a task prolog changes them");
        return EXIT_NO_RUN;
    }

    struct strv argv = srun_command(plan), env = step_env(plan);
    log_debug("running on the nodes of job %s through srun", plan->slurm.id);

    int status = call_srun(plan, &argv, &env);
    if (status < 0) {
        status = command_failure_code(errno);
        log_error(
            "cannot run srun to reach the nodes of job %s: %m; start rankrun "
            "under srun yourself, or give --standalone for this host alone",
            plan->slurm.id);
    }
    strv_clear(&argv);
    strv_clear(&env);
    return status;
}
